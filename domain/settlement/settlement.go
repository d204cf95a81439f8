// Package settlement is the example domain. It turns order payments and refunds into ledger entries
// and merchant balances. docs/settlement.md has its events, rules and tables.
package settlement

import (
	_ "embed"
	"fmt"
	"slices"
	"sync/atomic"

	settlementsql "example.com/onceward/sql/settlement"
	"example.com/onceward/worker"
	"example.com/onceward/worker/kafkaconf"
)

//go:embed samples.jsonl
var samples []byte

// service holds the domain's settings.
type service struct {
	// topic gets a record for each ledger entry, unless it is empty.
	topic   string
	payouts *payouts
	// newInARow changes how fast a batch is written, never what; see paymentSet.
	newInARow atomic.Int64
}

// New returns the settlement domain.
func New() worker.Domain[Movement] {
	s := &service{payouts: newPayouts()}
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
			}, {
				Name:  "payout-url",
				Help:  "`URL` of the partner that pays merchants out; unset, payouts are off",
				Value: &s.payouts.url,
			}},
			Prepare: s.prepare,
		},
		Decode:   s.payouts.decode,
		Apply:    worker.Runs(s.apply),
		Partners: []worker.AnyPartner[Movement]{&s.payouts.partner},
	}
}

func (s *service) prepare(config worker.Config) (worker.OwnTopics, error) {
	instructions, err := s.payouts.prepare(config)
	own := worker.OwnTopics{Emits: instructions, Reads: instructions}
	if err != nil || s.topic == "" {
		return own, err
	}
	if err := kafkaconf.CheckTopic(s.topic); err != nil {
		return worker.OwnTopics{}, fmt.Errorf("ONCEWARD_SETTLEMENT_TOPIC: %w", err)
	}
	for _, topic := range slices.Concat(config.Topics, instructions) {
		if s.topic == topic || s.topic == config.DLQTopicOf(topic) || slices.Contains(config.RetryTopicsOf(topic), s.topic) {
			return worker.OwnTopics{}, fmt.Errorf("ONCEWARD_SETTLEMENT_TOPIC: %s is already the worker's main, retry or dead-letter topic", s.topic)
		}
	}
	own.Emits = slices.Concat(instructions, []string{s.topic})
	return own, nil
}
