package worker

import (
	"context"
	"errors"
	"slices"
)

// decodeAll decodes the items that need it. A slow decoder shortens the batch: it returns how many are done.
func (e *Engine) decodeAll(ctx context.Context, items []*item) (int, error) {
	done := 0
	err := e.guarded(ctx, e.config.HandlerTimeout, func(ctx context.Context, watch *watch) error {
		for _, it := range items {
			if !it.decoded && (it.verdict == nil || !it.verdict.inDecoder) {
				if elapsed := watch.progress(it); done > 0 && elapsed > batchBudget {
					break
				}
				e.decode(ctx, it)
				if ctx.Err() != nil {
					// The decoder may have failed only for being stopped.
					it.decoded = false
					return context.Cause(ctx)
				}
			}
			done++
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return done, nil
}

// decodeAhead decodes the next batch's records while this one is in Postgres, so that a lone busy partition
// uses a second core. Whatever goes wrong here, the records' own turn meets again and deals with.
func (t *turn) decodeAhead(ctx context.Context) (stop func()) {
	if len(t.ahead) == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error)
	go func() {
		_, err := t.engine.decodeAll(ctx, t.ahead)
		done <- err
	}()
	return func() {
		cancel()
		failed, _ := errors.AsType[*codeError](<-done)
		t.abandonedAhead = failed != nil && failed.abandoned
	}
}

func (e *Engine) decode(ctx context.Context, it *item) {
	it.decoded, it.decodeFailure, it.partner = true, nil, ""
	if it.positionOnly {
		return
	}
	err := recovered(func() error { return e.service.decode(ctx, it) })
	if it.event != nil {
		it.facts = it.event.facts()
	}
	if it.row != nil && it.row.Claimed {
		// An edit or a new decoder cannot change the id that the row holds.
		it.facts.id = it.row.EventID
		if it.event != nil {
			it.event.setID(it.row.EventID)
		}
	}
	switch {
	case it.facts.eventType != "" && slices.Contains(e.config.IgnoreTypes, it.facts.eventType):
		err = Ignore
	case err == nil:
		err = it.facts.check()
	}
	if err != nil {
		it.decodeFailure = decodeFailureOf(err)
		return
	}
	content := it.event.content()
	if content == nil {
		content = it.record.Value
	}
	it.digest = digestOf(content)
}
