package relay

import (
	"context"
	"slices"
	"time"
)

// sendBudget is how long a round goes on starting waves. It keeps the transaction short.
const sendBudget = time.Second

// shipment is the Kafka side of one round.
type shipment struct {
	relay              *Relay
	topic              *topic
	confirmed, refused []*row
}

// send publishes rows in order per key. An error concerns the whole topic; what was confirmed before it still counts.
func (s *shipment) send(ctx context.Context, stop <-chan struct{}, pending []*row) error {
	began := time.Now()
	s.topic.caution.expire(began)
	for number := 1; len(pending) > 0 && time.Since(began) < sendBudget; number++ {
		select {
		case <-stop:
			return nil
		default:
		}
		var err error
		if first := pending[0]; s.topic.caution.goesAlone(first) {
			err = s.sendAlone(ctx, first)
			pending = pending[1:]
		} else {
			err = s.sendWave(ctx, pending, number)
		}
		if err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(r *row) bool { return r.confirmed || r.line != nil && r.line.refused })
	}
	return nil
}

func (s *shipment) sendWave(ctx context.Context, pending []*row, number int) error {
	p, err := s.relay.bulk.take()
	if err != nil {
		return err
	}
	wave := nextWave(pending, number, p, &s.topic.caution)
	err = p.send(ctx, s.topic.name, wave)
	for _, row := range wave {
		if row.confirmed {
			s.confirmed = append(s.confirmed, row)
			if row.line != nil {
				row.line.knownTo = p
			}
		}
	}
	if err == nil {
		s.relay.bulk.put(p)
		return nil
	}
	s.relay.bulk.discard(p)
	if s.topic.caution.learn(wave, time.Now()) {
		return nil
	}
	return err
}

// sendAlone gets Kafka's verdict on one row.
func (s *shipment) sendAlone(ctx context.Context, r *row) error {
	p, err := s.relay.solo.take()
	if err != nil {
		return err
	}
	err = p.send(ctx, s.topic.name, []*row{r})
	for _, trim := range trims {
		if !r.IsNotice || !isTooLarge(err) {
			break
		}
		trim(r.DueOutboxRowsRow)
		err = p.send(ctx, s.topic.name, []*row{r})
	}
	switch {
	case err == nil:
		s.confirmed = append(s.confirmed, r)
	case isTooLarge(err) || isInvalid(err):
		s.refused = append(s.refused, r)
		if r.line != nil {
			r.line.refused = true
		}
	default:
		s.relay.solo.discard(p)
		return err
	}
	s.relay.solo.put(p)
	return nil
}
