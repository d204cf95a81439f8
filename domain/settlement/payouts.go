package settlement

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"example.com/onceward/worker"
	"example.com/onceward/worker/kafkaconf"
)

// payouts is the part of the domain that calls a partner. It is off without a URL.
type payouts struct {
	url     string
	partner worker.Partner[Movement, payoutStatus]
	// instructionTopics maps each topic of requests to the one for their instructions.
	instructionTopics map[string]string
}

func newPayouts() *payouts {
	p := &payouts{}
	p.partner = worker.Partner[Movement, payoutStatus]{
		Name:     "payouts",
		Needs:    func(e *event) bool { return e.Type == typePayoutInstructed },
		Subject:  func(e *event) string { return e.Payload.OrderID },
		Call:     p.pay,
		Disabled: true,
	}
	return p
}

// prepare turns payouts on if they have a URL, and returns the instruction topics.
func (p *payouts) prepare(config worker.Config) ([]string, error) {
	if p.url == "" {
		return nil, nil
	}
	if parsed, err := url.Parse(p.url); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("ONCEWARD_PAYOUT_URL: expected an http or https URL")
	}
	topics := map[string]string{}
	for _, topic := range config.Topics {
		topics[topic] = config.Expand("{topic}.{group}.payouts", topic)
		if err := kafkaconf.CheckTopic(topics[topic]); err != nil {
			return nil, fmt.Errorf("ONCEWARD_PAYOUT_URL: %w", err)
		}
	}
	// A second run with the same settings must write nothing: a worker may be reading.
	if !maps.Equal(topics, p.instructionTopics) {
		p.instructionTopics, p.partner.Disabled = topics, false
	}
	return slices.Collect(maps.Values(topics)), nil
}

// decode adds payouts to the order events. An instruction counts only on an instruction topic.
func (p *payouts) decode(ctx context.Context, record *worker.Record) (event, error) {
	e, err := decode(ctx, record)
	if !isPayout(e.Type) {
		return e, err
	}
	_, onMainTopic := p.instructionTopics[record.Topic]
	switch {
	case p.partner.Disabled:
		return e, fmt.Errorf("type %q needs ONCEWARD_PAYOUT_URL", e.Type)
	case onMainTopic != (e.Type == typePayoutRequested):
		return e, fmt.Errorf("type %q does not belong on this topic", e.Type)
	}
	return decodePayout(record)
}

// settle decides a request or an instruction, and returns the signed amount of its ledger entry.
func (p *payouts) settle(tx *worker.Tx, book *payoutBook, e *event) (int64, error) {
	if e.Type == typePayoutInstructed {
		return book.conclude(e.Payload, p.partner.Answer(e))
	}
	amount, err := book.reserve(e.Payload)
	if amount != 0 {
		err = instruct(tx, e, p.instructionTopics[e.Record.Topic])
	}
	return amount, err
}
