package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// batchBudget is how long the domain's code may run before the rest of a batch is left for later.
const batchBudget = 2 * time.Second

// handlerRun is one pass of the handler over a batch.
type handlerRun struct {
	tx    *Tx
	items []*item
	rules rules
	watch *watch
	// stops holds, for each line, the index of the first event that was rejected and holds it.
	stops map[line]int
	// reached is the index of the event that Batch.All yielded last.
	reached int
	// lateRejection: the handler rejected an event after it was given a later one of the same key.
	lateRejection bool
	nextInLine    map[int]int
	// undone counts earlier passes that were taken back; see shield.go.
	undone int
}

func (r *handlerRun) outOfTime() bool { return time.Since(r.watch.started) > batchBudget }

func (r *handlerRun) stopped(it *item) bool {
	if it.rejection != nil {
		return true
	}
	if len(r.stops) == 0 || !it.inLine() {
		return false
	}
	stop, found := r.stops[it.line()]
	return found && stop < it.index
}

func (r *handlerRun) reject(it *item, err error) {
	if err == nil || r.stopped(it) {
		return
	}
	rejection := failureOf(err)
	if rejection.kind == kindOutage || rejection.kind == kindContended {
		r.tx.fault = err
	}
	it.rejection = rejection
	if !r.rules.fateOf(rejection, it.failuresSoFar(), it.inLine()).holds {
		return
	}
	r.stops[it.line()] = it.index
	if r.reached > it.index {
		if next, found := r.followers()[it.index]; found && next <= r.reached {
			r.lateRejection = true
		}
	}
}

// followers maps the index of each event to that of the next one in its line.
func (r *handlerRun) followers() map[int]int {
	if r.nextInLine == nil {
		r.nextInLine = map[int]int{}
		last := map[line]int{}
		for _, it := range r.items {
			if !it.inLine() {
				continue
			}
			if previous, found := last[it.line()]; found {
				r.nextInLine[previous] = it.index
			}
			last[it.line()] = it.index
		}
	}
	return r.nextInLine
}

// errLateRejection voids a batch in which an event may have been written ahead of a rejected one.
// The batch runs again with the rejections known.
var errLateRejection = errors.New("an event was rejected after later ones of its key were handled")

// runHandler gives the runnable events to the domain.
func (t *turn) runHandler(ctx context.Context, runnable []*item) error {
	if len(runnable) == 0 {
		return nil
	}
	if t.serial {
		if err := t.queries.TakeSerialLock(ctx, t.engine.groupID); err != nil {
			return err
		}
	}
	conn := t.conn.Conn()
	run := &handlerRun{
		tx:    &Tx{conn: conn, db: t.db, group: t.engine.config.Group, admitted: map[string]bool{}},
		items: runnable, rules: t.engine.rules, stops: map[line]int{}, reached: -1,
	}
	// A batch handler's counts go with the size of its batch, and it has few round trips to save.
	if t.guessing && t.engine.service.form() == formEach {
		run.tx.rowCounts = &t.engine.rowCounts
	}
	for _, it := range runnable {
		it.run = run
	}
	t.handled = runnable
	service := t.engine.service
	shielded := t.shielded && service.form() == formBatch
	err := t.engine.guarded(t.withSQLMarks(ctx), t.engine.config.HandlerTimeout, func(ctx context.Context, watch *watch) error {
		run.watch, run.tx.done = watch, ctx.Done()
		if shielded {
			return run.applyShielded(ctx, service)
		}
		return run.tx.settled(service.apply(ctx, run))
	})

	failed, _ := errors.AsType[*codeError](err)
	if blamed, ok := errors.AsType[*blamedError](err); ok && slices.Contains(runnable, blamed.culprit) {
		failed.culprit = blamed.culprit
	}
	switch {
	case err == nil && run.lateRejection:
		return errLateRejection
	case err == nil:
		t.undone = run.undone
		return nil
	case failed.abandoned:
		t.abandonConnection(ctx)
	case conn.IsClosed() && !isTimeout(err) && !errors.Is(err, context.Canceled):
		// pgx also closes a connection when a statement's context ends, which is the handler's doing.
		return fmt.Errorf("connection lost: %s", err.Error())
	}
	return err
}

// abandonConnection ends the transaction of code that still runs, without touching what that code may be using.
func (t *turn) abandonConnection(ctx context.Context) {
	conn := t.conn.Hijack().PgConn()
	t.conn = nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If these fail, the transaction's own timeouts end it.
	_ = conn.CancelRequest(ctx)
	_ = conn.Conn().Close()
}
