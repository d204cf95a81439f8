package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

// Forecast is what replaying a dead letter would come to.
type Forecast string

// The forecasts.
const (
	WouldApply       Forecast = "applied"
	WouldBeDuplicate Forecast = "duplicate"
	WouldBeIgnored   Forecast = "ignored"
	WouldFail        Forecast = "failed"
	// WouldWait: an earlier event of its key is still in the way.
	WouldWait Forecast = "held"
	// WouldCall: it needs a partner, and a dry run calls none.
	WouldCall Forecast = "needs-call"
)

// Trial is the forecast for one dead letter. Class and Error are set if it would fail.
type Trial struct {
	ID       uuid.UUID `json:"id"`
	EventID  string    `json:"event_id"`
	Forecast Forecast  `json:"forecast"`
	Amount   int64     `json:"amount"`
	Currency string    `json:"currency"`
	Class    Class     `json:"class,omitempty"`
	Error    string    `json:"error,omitempty"`
}

// dryBatch is how many letters share a transaction, and so see each other's writes.
const dryBatch = 200

// DryRun runs the real decoder and handler on dead letters, in transactions that are rolled back, and
// reports on each that is still open. It calls no partner and needs neither Kafka nor a running worker.
func DryRun(ctx context.Context, config Config, service Service, ids []uuid.UUID, report func(Trial)) error {
	e, err := New(config, service)
	if err != nil {
		return err
	}
	defer e.pool.Close()
	defer e.callPool.Close()
	if err := e.checkBinding(ctx, e.queries); err != nil {
		return err
	}
	partitions, err := e.queries.PartitionsOfRows(ctx, store.PartitionsOfRowsParams{Ids: ids, GroupID: e.groupID})
	for _, row := range partitions {
		p := &partition{
			name: cluster.Partition{Topic: row.Topic, Number: row.Partition}, verdicts: map[position]*failure{},
			stored: stored{id: row.ID, topicID: row.TopicID, generation: row.Generation},
		}
		trial := dryRun{engine: e, part: p, selected: row.RowIds, failedLines: map[line]bool{}}
		for left := row.RowIds; len(left) > 0; {
			done, err := trial.next(ctx, left[:min(len(left), dryBatch)], report)
			if err != nil {
				return err
			}
			left = left[done:]
		}
	}
	return err
}

// dryRun works through the selected letters of one partition.
type dryRun struct {
	engine   *Engine
	part     *partition
	selected []uuid.UUID
	// failedLines are held by a letter that would fail again.
	failedLines map[line]bool
}

// next reports on the first of the letters, and returns how many it has dealt with.
func (d *dryRun) next(ctx context.Context, ids []uuid.UUID, report func(Trial)) (int, error) {
	// The first good letters pass together and the first bad ones do not, so the culprit lies between.
	culprit, good, bad, n := 0, 0, len(ids)+1, len(ids)
	for setbacks := 0; ; {
		t, err := d.try(ctx, ids[:n])
		failed, _ := errors.AsType[*codeError](err)
		switch {
		case err == nil && (n == len(ids) || t.cutShort):
			return d.report(t, ids[:n], report), nil
		case err == nil:
			good = n
		case errors.Is(err, errLateRejection):
			t.keepRejections()
			continue
		case failed == nil || classify(err) == kindOutage:
			if setbacks++; setbacks > maxReruns || ctx.Err() != nil {
				return 0, fmt.Errorf("dry run: %w", err)
			}
			continue
		case failed.culprit != nil:
			t.convict(failed.culprit, failed)
			continue
		case n <= good+1:
			t.convict(t.handled[len(t.handled)-1], failed)
			culprit, good, bad = n, n, len(ids)+1
		default:
			bad = n
		}
		// Letters often fail in runs, so the step doubles from one before it halves.
		n = min(good+max(min(good-culprit, (bad-good)/2), 1), len(ids))
	}
}

type dryTurn struct {
	*turn
	// cutShort: a bound on bytes or time left some letters out.
	cutShort bool
}

func (d *dryRun) try(ctx context.Context, ids []uuid.UUID) (dryTurn, error) {
	e, own := d.engine, &share{part: d.part}
	t := dryTurn{turn: &turn{engine: e, parked: true, dry: true, shares: []*share{own}}}
	err := t.transact(ctx, func() error {
		rows, err := t.queries.LoadInbox(ctx, store.LoadInboxParams{Ids: ids, MaxRows: dryBatch, MaxBytes: int64(e.config.BatchBytes)})
		if err != nil {
			return err
		}
		holders := store.OtherHoldersParams{PartitionID: d.part.id, Ids: d.selected}
		for i := range rows {
			row := &rows[i]
			if row.Attempts = 0; row.InLine {
				holders.KeyHashes = append(holders.KeyHashes, *row.KeyHash)
			}
			own.items = append(own.items, itemOfRow(d.part, row))
		}
		if err := t.prepareItems(ctx); err != nil {
			return err
		}
		t.cutShort = len(t.items) < len(ids)
		others, err := t.queries.OtherHolders(ctx, holders)
		if err != nil {
			return err
		}
		for _, it := range t.items {
			behind := func(h store.OtherHoldersRow) bool { return h.KeyHash == *it.row.KeyHash && h.Place < it.row.Place }
			if it.row.State != store.StateDead {
				it.outcome = outcomeNone
			} else if it.inLine() && (d.failedLines[it.line()] || slices.ContainsFunc(others, behind)) {
				it.outcome = outcomeBehind
			}
		}
		if err := t.claim(ctx, nil); err != nil {
			return err
		}
		if err := t.runHandler(ctx, e.rules.decide(t.items, nil)); err != nil {
			return err
		}
		e.rules.decide(t.items, nil)
		return nil
	})
	return t, err
}

func (d *dryRun) report(t dryTurn, ids []uuid.UUID, report func(Trial)) (done int) {
	forecasts := map[outcome]Forecast{
		outcomeApplied: WouldApply, outcomeDuplicate: WouldBeDuplicate, outcomeIgnored: WouldBeIgnored, outcomeFailed: WouldFail,
		outcomeConflict: WouldFail, outcomeHeld: WouldWait, outcomeBehind: WouldWait, outcomeCalling: WouldCall,
	}
	if len(t.items) == 0 {
		return len(ids)
	}
	for _, it := range t.items {
		if it.outcome == outcomePostponed && done > 0 {
			break
		}
		done = slices.Index(ids, it.row.ID) + 1
		trial := Trial{ID: it.row.ID, EventID: it.shownID(), Forecast: forecasts[it.outcome]}
		trial.Amount, trial.Currency = it.facts.amount, it.shownCurrency()
		if trial.Forecast == WouldFail {
			trial.Class, trial.Error = it.fate.failure.kind.class(), it.fate.failure.text
		}
		if it.fate.holds {
			d.failedLines[it.line()] = true
		}
		if trial.Forecast != "" {
			report(trial)
		}
	}
	return done
}
