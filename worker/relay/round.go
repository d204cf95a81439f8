package relay

import (
	"context"
	"errors"
	"time"

	"example.com/onceward/store"
)

const (
	// A round holds at most roundRows rows, and ends with the row that passes roundBytes.
	roundRows  = 5000
	roundBytes = 4 << 20
	// roundTimeout bounds a round whose Postgres has gone silent.
	roundTimeout = time.Minute
	checkTimeout = 3 * time.Second
	errorBytes   = 1000
)

var errNoTopic = errors.New("it does not exist; create it, and its rows follow")

type roundResult struct {
	// found is zero when another relay has the topic, or when every due row is held.
	found      int
	searchTime time.Duration
}

// runRound publishes the topic's next due rows. Once stop ends it starts nothing new.
func (r *Relay) runRound(stop context.Context, t *topic) (roundResult, error) {
	// Before taking a slot, so that missing topics keep no other waiting.
	if !t.checked {
		if err := r.checkTopic(stop, t.name); err != nil {
			return roundResult{}, err
		}
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-stop.Done():
		return roundResult{}, stop.Err()
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(stop), roundTimeout)
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()

	var result roundResult
	var kafkaErr error
	s := shipment{relay: r, topic: t}
	err := store.InTx(ctx, r.pool, store.Brief, func(q *store.Queries) error {
		// A statement of its own: the rows must be read after the last holder's commit.
		if locked, err := q.TryLockOutboxTopic(ctx, t.name); err != nil || !locked {
			return err
		}
		if !t.checked {
			// A database that refuses the delete, such as a read-only one, would have the same rows sent for ever.
			if err := q.DeleteOutboxRows(ctx, store.DeleteOutboxRowsParams{}); err != nil {
				return err
			}
		}
		began := time.Now()
		due, err := q.DueOutboxRows(ctx, store.DueOutboxRowsParams{Topic: t.name, MaxRows: roundRows, MaxBytes: roundBytes})
		if err != nil {
			return err
		}
		result = roundResult{found: len(due), searchTime: time.Since(began)}
		kafkaErr = s.send(ctx, stop.Done(), lineUp(due))
		return r.settle(ctx, q, &s)
	})
	if err != nil {
		return result, err
	}
	r.announce(&s)
	return result, kafkaErr
}

func (r *Relay) checkTopic(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	exists, err := r.config.HasTopic(ctx, name)
	if err == nil && !exists {
		return errNoTopic
	}
	return err
}

// settle deletes the confirmed rows and puts off the refused ones.
func (r *Relay) settle(ctx context.Context, q *store.Queries, s *shipment) error {
	for _, row := range s.refused {
		err := q.RefuseOutboxRow(ctx, store.RefuseOutboxRowParams{
			Place: row.Place, ID: row.ID, Reason: store.Text(row.err.Error(), errorBytes),
			DelaySeconds: r.config.Backoff.Delay(int(row.Refusals) + 1).Seconds(),
		})
		if err != nil {
			return err
		}
	}
	if len(s.confirmed) == 0 {
		return nil
	}
	var gone store.DeleteOutboxRowsParams
	for _, row := range s.confirmed {
		gone.Places, gone.Ids = append(gone.Places, row.Place), append(gone.Ids, row.ID)
	}
	return q.DeleteOutboxRows(ctx, gone)
}

func (r *Relay) announce(s *shipment) {
	if len(s.refused) > 0 {
		first := s.refused[0]
		r.config.Logger.Warn("Kafka refused outbox rows; they are tried again, and their keys wait",
			"topic", s.topic.name, "rows", len(s.refused), "first_id", first.ID, "error", first.err)
	}
	if len(s.confirmed) > 0 && r.config.Published != nil {
		r.config.Published(s.topic.name, len(s.confirmed))
	}
}
