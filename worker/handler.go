package worker

import (
	"context"
	"iter"
)

// Handler applies events of type T. It may be run more than once for an event, since a transaction can
// be rolled back, so it must change nothing but its transaction. Each, Waves and Runs make one.
type Handler[T any] struct {
	form handlerForm
	run  func(ctx context.Context, tx *Tx, batch *Batch[T]) error
}

// Run calls the handler, for a Runs handler that wraps another.
func (h Handler[T]) Run(ctx context.Context, tx *Tx, batch *Batch[T]) error {
	return h.run(ctx, tx, batch)
}

type handlerForm int

const (
	formEach handlerForm = iota + 1
	formBatch
)

// Batch holds events in the order they must be applied.
type Batch[T any] struct{ run *handlerRun }

// Len is the most events that All yields.
func (b *Batch[T]) Len() int { return len(b.run.items) }

// All yields the events in order, leaving out those that are rejected or held behind a rejected one.
// It can be ranged over again.
func (b *Batch[T]) All() iter.Seq[*Event[T]] {
	return func(yield func(*Event[T]) bool) {
		for _, it := range b.run.items {
			if b.run.stopped(it) {
				continue
			}
			b.run.reached = it.index
			if !yield(eventOf[T](it)) {
				return
			}
		}
	}
}

func eventOf[T any](it *item) *Event[T] {
	return it.event.(*Event[T]) //nolint:errcheck // The same domain decoded it.
}

// Reject fails this event alone, with no rollback: a batch handler must write nothing for it, nor for
// the later events of its key, which Batch.All then leaves out. The error is read as a returned one is.
func (e *Event[T]) Reject(err error) { e.item.run.reject(e.item, err) }

// Runs is the fastest form: the handler gets the whole batch, with any number of events per key.
// It decides each event in the order of Batch.All, then writes what Batch.All still yields.
// An error that it returns rolls the batch back, and the engine finds the event at fault by splitting.
func Runs[T any](apply func(ctx context.Context, tx *Tx, batch *Batch[T]) error) Handler[T] {
	return Handler[T]{form: formBatch, run: apply}
}

// Waves calls the handler with at most one event per key and per aggregate id, as often as the batch
// needs, so that set-based SQL is safe as it stands. Errors and Reject work as in Runs.
func Waves[T any](apply func(ctx context.Context, tx *Tx, events []*Event[T]) error) Handler[T] {
	return Runs(func(ctx context.Context, tx *Tx, batch *Batch[T]) error {
		for i, wave := range splitWaves(batch.run.items) {
			if i > 0 && batch.run.outOfTime() {
				postpone(wave)
				continue
			}
			var events []*Event[T]
			for _, it := range wave {
				if !batch.run.stopped(it) {
					events = append(events, eventOf[T](it))
				}
			}
			if len(events) == 0 {
				continue
			}
			batch.run.watch.progress(nil)
			if err := tx.settled(apply(ctx, tx, events)); err != nil {
				return err
			}
		}
		return nil
	})
}

// splitWaves puts each item in the first wave after every earlier item of its key or aggregate.
func splitWaves(items []*item) [][]*item {
	var waves [][]*item
	afterKey, afterAggregate := map[string]int{}, map[string]int{}
	for _, it := range items {
		wave := afterAggregate[it.facts.aggregateID]
		if it.record.Key != nil {
			wave = max(wave, afterKey[string(it.record.Key)])
			afterKey[string(it.record.Key)] = wave + 1
		}
		if it.facts.aggregateID != "" {
			afterAggregate[it.facts.aggregateID] = wave + 1
		}
		if wave == len(waves) {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], it)
	}
	return waves
}

const (
	// Postgres slows for everyone once a transaction has more than 64 savepoints, and updating one row
	// over and over is quadratic, so per-event batches are capped and events share savepoints.
	eachBatchLimit = 512
	eachSavepoints = 48
)

// Each is the simplest form: the handler gets one event at a time. If it returns an error or panics,
// its writes for that event are undone and its neighbours go on.
func Each[T any](apply func(ctx context.Context, tx *Tx, event *Event[T]) error) Handler[T] {
	return Handler[T]{form: formEach, run: func(ctx context.Context, tx *Tx, batch *Batch[T]) error {
		run, furthest := batch.run, 0
		span := (len(run.items) + eachSavepoints - 1) / eachSavepoints
		for first := 0; first < len(run.items); first += span {
			group := run.items[first:min(first+span, len(run.items))]
			tx.savepointOnNextStatement()
			for i := 0; i < len(group); i++ {
				it := group[i]
				if run.stopped(it) {
					continue
				}
				// Each batch gets as far as its first event, and past any that it has had to undo.
				if first+i > furthest && run.outOfTime() {
					postpone(run.items[first+i:])
					return nil
				}
				furthest = max(furthest, first+i)
				run.watch.progress(it)
				statements := tx.statements
				err := tx.settled(recovered(func() error { return apply(it.traced(ctx), tx, eventOf[T](it)) }))
				if err == nil && it.rejection == nil {
					continue
				}
				if err != nil {
					if !tx.canGoOnAfter(err) {
						return err
					}
					run.reject(it, err)
				}
				if tx.statements != statements {
					if err := tx.rollBackTo(ctx, eventSavepoint); err != nil {
						return err
					}
					for _, undone := range group {
						undone.emitted = nil
					}
					i = -1
				}
			}
		}
		return nil
	}}
}

// postpone leaves events for a later transaction. They wait in the inbox and spend no attempt.
func postpone(items []*item) {
	for _, it := range items {
		it.postponed = true
	}
}
