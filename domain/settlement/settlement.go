// Package settlement is the example domain. It turns order payments and refunds into ledger entries
// and merchant balances. docs/settlement.md has its events, rules and tables.
package settlement

import (
	_ "embed"
	"fmt"
	"slices"

	settlementsql "example.com/onceward/sql/settlement"
	"example.com/onceward/worker"
	"example.com/onceward/worker/kafkaconf"
)

//go:embed samples.jsonl
var samples []byte

// service holds the domain's settings.
type service struct {
	// topic gets a record for each ledger entry, unless it is empty.
	topic string
}

// New returns the settlement domain.
func New() worker.Domain[Movement] {
	s := &service{}
	return worker.Domain[Movement]{
		Spec: worker.Spec{
			Name:       "settlement",
			Topic:      "order.events",
			Migrations: settlementsql.Migrations,
			Key:        key,
			Checks:     checks,
			Samples:    samples,
			Settings: []worker.Setting{{
				Name:  "settlement-topic",
				Help:  "topic that gets a settlement.recorded record for each ledger entry",
				Value: &s.topic,
			}},
			Prepare: s.prepare,
		},
		Decode: decode,
		Apply:  worker.Runs(s.apply),
	}
}

func (s *service) prepare(config worker.Config) (worker.OwnTopics, error) {
	if s.topic == "" {
		return worker.OwnTopics{}, nil
	}
	if err := kafkaconf.CheckTopic(s.topic); err != nil {
		return worker.OwnTopics{}, fmt.Errorf("ONCEWARD_SETTLEMENT_TOPIC: %w", err)
	}
	for _, topic := range config.Topics {
		if s.topic == topic || s.topic == config.DLQTopicOf(topic) || slices.Contains(config.RetryTopicsOf(topic), s.topic) {
			return worker.OwnTopics{}, fmt.Errorf("ONCEWARD_SETTLEMENT_TOPIC: %s is already the worker's main, retry or dead-letter topic", s.topic)
		}
	}
	return worker.OwnTopics{Emits: []string{s.topic}}, nil
}
