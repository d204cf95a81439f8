package workertest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// trial is one run of the samples.
type trial struct {
	world
	samples []worker.Record
	random  *rand.Rand
	// applied lists the ids that the clean run applied, in the order of their records.
	applied []string
}

// An ordeal is a way to run the samples. It returns once the worker has nothing left to do.
type ordeal struct {
	name string
	run  func(*trial, context.Context) error
	// suspect is the usual reason for a result that differs.
	suspect string
}

const leaksOnRollback = "the handler writes outside its transaction, or keeps state in memory"

var ordeals = []ordeal{
	{"duplicates", (*trial).duplicates, "the id or the content depends on more than the record's key, value and headers"},
	{"one batch", (*trial).oneBatch, "the result depends on batch boundaries"},
	{"other batch boundaries", (*trial).inPieces, "the result depends on batch boundaries"},
	{"failed commits", (*trial).failedCommits, leaksOnRollback},
	{"crashes", (*trial).crashes, leaksOnRollback},
	{"transient failures", (*trial).transientFailures, leaksOnRollback + ", or depends on the order of different keys"},
	{"replay", (*trial).replay, leaksOnRollback + ", or depends on the order of different keys"},
}

// The SQLSTATEs of failed commits, by what the engine does about them.
const (
	loseConnection = ""
	runAgain       = "40001"
	waitOut        = "53100"
	retryLater     = "P0001"
	deadLetter     = "23514"
)

// clean is the reference: one event a transaction, and nothing goes wrong.
func (t *trial) clean(ctx context.Context) error {
	t.config.BatchSize = 1
	return t.oneBatch(ctx)
}

func (t *trial) oneBatch(ctx context.Context) error { return t.feed(ctx, t.samples) }

func (t *trial) inPieces(ctx context.Context) error { return t.feed(ctx, t.cut(t.samples)...) }

// duplicates follows each record with copies of it and of earlier ones, and then sends everything again.
func (t *trial) duplicates(ctx context.Context) error {
	if t.byPosition {
		return t.inPieces(ctx)
	}
	copies := slices.Clone(t.samples)
	for i := range copies {
		copies[i].Timestamp = copies[i].Timestamp.Add(time.Second)
	}
	var stream []worker.Record
	for i, sample := range t.samples {
		stream = append(stream, sample)
		for range t.random.IntN(3) {
			stream = append(stream, copies[i], copies[t.random.IntN(i+1)])
		}
	}
	return t.feed(ctx, append(t.cut(stream), copies)...)
}

func (t *trial) failedCommits(ctx context.Context) error {
	states := []string{loseConnection, runAgain, waitOut}
	for i, id := range t.victims(2 * len(states)) {
		if err := t.addFault(ctx, id, states[i%len(states)], true); err != nil {
			return err
		}
	}
	return t.inPiecesUnderFaults(ctx)
}

// transientFailures fails some events until they have spent an attempt, and some statements in mid-handler.
func (t *trial) transientFailures(ctx context.Context) error {
	numbers := []string{strconv.Itoa(1 + t.random.IntN(2))}
	for range 3 {
		numbers = append(numbers, strconv.Itoa(1+t.random.IntN(2*len(t.samples))))
	}
	for _, table := range t.tables {
		trigger := fmt.Sprintf("CREATE TRIGGER workertest AFTER INSERT OR UPDATE OR DELETE ON %s EXECUTE FUNCTION workertest.fail_write(%s)",
			table, strings.Join(numbers, ", "))
		if _, err := t.db.Exec(ctx, trigger); err != nil {
			return err
		}
	}
	return t.failEvents(ctx, retryLater)
}

// replay makes dead letters of some events, which settle replays.
func (t *trial) replay(ctx context.Context) error { return t.failEvents(ctx, deadLetter) }

func (t *trial) failEvents(ctx context.Context, state string) error {
	for _, id := range t.victims(4) {
		if err := t.addFault(ctx, id, state, false); err != nil {
			return err
		}
	}
	return t.inPiecesUnderFaults(ctx)
}

func (t *trial) inPiecesUnderFaults(ctx context.Context) error {
	if err := t.inPieces(ctx); err != nil {
		return err
	}
	strikes, err := t.strikes(ctx)
	if err == nil && strikes == 0 {
		return errors.New("no injected fault took effect: the events that the clean run applied were not applied")
	}
	return err
}

// crashes cuts the connection in the commit of some events, and replaces the worker as if it had been killed.
func (t *trial) crashes(ctx context.Context) error {
	// Small batches leave committed work behind each crash.
	t.config.BatchSize = 1 + t.random.IntN(min(max(len(t.applied)/2, 1), 4))
	if _, err := t.send(ctx, t.samples...); err != nil {
		return err
	}
	for _, id := range []string{t.applied[t.random.IntN(len(t.applied))], t.applied[len(t.applied)-1]} {
		if err := t.crashAt(ctx, id); err != nil {
			return err
		}
	}
	return t.feed(ctx, nil)
}

func (t *trial) crashAt(ctx context.Context, id string) error {
	if err := t.addFault(ctx, id, loseConnection, false); err != nil {
		return err
	}
	before, err := t.strikes(ctx)
	if err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	err = t.await(ctx, func(status admin.Status) (bool, error) {
		strikes, err := t.strikes(ctx)
		return strikes > before || idle(status), err
	})
	if err = errors.Join(err, t.stop()); err != nil {
		return err
	}
	// A killed worker does not hand its partitions back.
	_, err = t.db.Exec(ctx, "DELETE FROM workertest.faults; UPDATE onceward_partitions SET owner = gen_random_uuid()")
	return err
}

// feed sends each piece once the worker has read the last, so that no batch spans two.
func (t *trial) feed(ctx context.Context, pieces ...[]worker.Record) error {
	for _, piece := range pieces {
		if _, err := t.send(ctx, piece...); err != nil {
			return err
		}
		if t.running == nil {
			if err := t.start(ctx); err != nil {
				return err
			}
		}
		if err := t.await(ctx, func(status admin.Status) (bool, error) { return caughtUp(status), nil }); err != nil {
			return err
		}
	}
	return t.settle(ctx)
}

// idle reports that whatever is left is dead, or held behind a dead letter.
func idle(status admin.Status) bool {
	return caughtUp(status) && status.Waiting == status.Held && status.Outbox.Records == 0
}

// settle waits for the worker, and replays the dead letters that the trial caused: those that it injected,
// and events that ran out of attempts while their prerequisite was kept from them.
func (t *trial) settle(ctx context.Context) error {
	for applied := int64(-1); ; {
		progress := false
		err := t.await(ctx, func(status admin.Status) (bool, error) {
			progress = status.Applied > applied
			if idle(status) {
				applied = status.Applied
			}
			return idle(status), nil
		})
		if err != nil {
			return err
		}
		var ids []uuid.UUID
		for letter, err := range t.operator.Letters(ctx) {
			if err != nil {
				return err
			}
			if strings.Contains(letter.Error, "injected by workertest: a failed commit") || (progress && letter.ErrorType == "not yet") {
				ids = append(ids, letter.ID)
			}
		}
		if len(ids) == 0 {
			return nil
		}
		selection, err := t.operator.Select(ctx, ids...)
		if err != nil {
			return err
		}
		if _, err := t.operator.Replay(ctx, selection, "workertest"); err != nil {
			return err
		}
	}
}

// cut splits records at random, into at most eight pieces.
func (t *trial) cut(records []worker.Record) [][]worker.Record {
	ends := []int{len(records)}
	for range min(len(records)/3+1, 7) {
		ends = append(ends, 1+t.random.IntN(len(records)))
	}
	slices.Sort(ends)
	var pieces [][]worker.Record
	start := 0
	for _, end := range slices.Compact(ends) {
		pieces, start = append(pieces, records[start:end]), end
	}
	return pieces
}

// victims picks up to n of the events that get applied.
func (t *trial) victims(n int) []string {
	ids := slices.Clone(t.applied)
	t.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:min(n, len(ids))]
}

func (t *trial) addFault(ctx context.Context, eventID, state string, once bool) error {
	_, err := t.db.Exec(ctx, "SELECT workertest.add_fault($1, $2, $3)", eventID, state, once)
	return err
}

// strikes counts the commits that were made to fail.
func (t *trial) strikes(ctx context.Context) (n int64, err error) {
	err = t.db.QueryRow(ctx, "SELECT coalesce(pg_sequence_last_value('workertest.strikes'), 0)").Scan(&n)
	return n, err
}
