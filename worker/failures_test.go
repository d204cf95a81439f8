package worker_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

func TestOneBadEventCostsOnlyItself(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain, rig.Partitions(2))
		events := spread(600, 600)
		want := map[string]string{"": "permanent after 1"}
		for i, bad := range []struct {
			fail testdomain.Failure
			want string
		}{
			{testdomain.Permanent, "permanent after 1"}, {testdomain.SQL, "permanent after 1"},
			{testdomain.Deferred, "permanent after 1"}, {testdomain.Panic, "bug after 1"},
			{testdomain.Transient, "transient after 3"}, {testdomain.NotYet, "transient after 3"},
		} {
			events[50+90*i].Fail, want[events[50+90*i].ID] = bad.fail, bad.want
		}
		events[599].Fail = testdomain.Ignore
		r.Send(events...)
		r.Produce(&kgo.Record{Value: []byte("{")})
		r.Start()
		r.Await(counts{Applied: 593, Ignored: 1, Dead: 7})
		for _, letter := range r.Letters() {
			if got := fmt.Sprintf("%s after %d", letter.Class, letter.Attempts); got != want[letter.EventID] {
				t.Errorf("%q is %s, want %s", letter.EventID, got, want[letter.EventID])
			}
			r.Heal(letter.EventID)
		}
		if got := len(r.Applied()); got != 593 {
			t.Fatalf("%d effects, want 593", got)
		}
		r.ReplayAll()
		r.Await(counts{Applied: 599, Ignored: 1, Dead: 1})
	})
}

func TestMisbehavingHandlers(t *testing.T) {
	t.Parallel()
	forever := make(chan struct{})
	t.Cleanup(func() { close(forever) })
	statement := func(sql string) func(context.Context, *worker.Tx) error {
		return func(ctx context.Context, tx *worker.Tx) error {
			_, _ = tx.Exec(ctx, sql)
			return nil
		}
	}
	for name, test := range map[string]struct {
		misbehave func(context.Context, *worker.Tx) error
		class     worker.Class
		text      string
	}{
		"swallows an SQL error": {statement("SELECT 1/0"), worker.ClassPermanent, "division by zero"},
		"commits":               {statement("/* done */ commit"), worker.ClassBug, "cannot begin, commit"},
		"hides a commit":        {statement("SELECT 1; COMMIT"), worker.ClassTransient, "multiple commands"},
		"exits its goroutine":   {func(context.Context, *worker.Tx) error { runtime.Goexit(); return nil }, worker.ClassBug, "Goexit"},
		"leaves rows unread": {func(ctx context.Context, tx *worker.Tx) error {
			_, err := tx.Query(ctx, "SELECT 1") //nolint:sqlclosecheck // That is the fault under test.
			return err
		}, worker.ClassBug, "unread"},
		"hangs":        {func(context.Context, *worker.Tx) error { <-forever; return nil }, worker.ClassTransient, "no result within"},
		"hangs in SQL": {statement("SELECT pg_sleep(600)"), worker.ClassTransient, "no result within"},
		"sets its own deadline": {func(ctx context.Context, tx *worker.Tx) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			_, err := tx.Exec(ctx, "SELECT pg_sleep(600)")
			return err
		}, worker.ClassTransient, "deadline"},
		"always deadlocks": {func(context.Context, *worker.Tx) error {
			return &pgconn.PgError{Code: "40P01", Message: "deadlock detected"}
		}, worker.ClassTransient, "deadlock"},
	} {
		apply := func(ctx context.Context, tx *worker.Tx, e *decoded) error {
			if err := writeEffect(ctx, tx, e); err != nil || e.ID != "e2" {
				return err
			}
			return test.misbehave(ctx, tx)
		}
		for form, handler := range map[string]worker.Handler[event]{
			"each": worker.Each(apply),
			"runs": worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[event]) error {
				for e := range batch.All() {
					if err := apply(ctx, tx, e); err != nil {
						return err
					}
				}
				return nil
			}),
		} {
			t.Run(name+"/"+form, func(t *testing.T) {
				t.Parallel()
				r := rig.New(t, withHandler(handler), rig.Schedule(time.Millisecond), rig.With(func(c *worker.Config) {
					if strings.HasPrefix(name, "hangs") {
						c.HandlerTimeout = time.Second
					}
				}))
				r.Send(spread(5, 5)...)
				r.Start()
				r.Await(counts{Applied: 4, Dead: 1})
				if letter := wantOneLetter(t, r, "e2", test.class); !strings.Contains(letter.Error, test.text) {
					t.Errorf("the error is %q, want %q in it", letter.Error, test.text)
				}
				wantApplied(t, r, "k2")
			})
		}
	}
}

func TestLostRaceRunsAgainWithoutSpendingAnAttempt(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		if tries.Add(1) <= 2 {
			return &pgconn.PgError{Code: "40001"}
		}
		return writeEffect(ctx, tx, e)
	})), rig.Schedule(time.Hour))
	r.Send(event{ID: "e1", Key: "a"})
	r.Start()
	r.Await(counts{Applied: 1})
}

func TestBatchesThatLockRowsInAnyOrderAllCommit(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		if _, err := tx.Exec(ctx, "UPDATE accounts SET n = n + 1 WHERE id = $1", e.Payload.Seq*7919%50); err != nil {
			return err
		}
		return writeEffect(ctx, tx, e)
	})), rig.Partitions(4), rig.Schedule(slices.Repeat([]time.Duration{50 * time.Millisecond}, 10)...))
	r.Exec("CREATE TABLE accounts AS SELECT generate_series(0, 49) AS id, 0 AS n")
	r.Send(spread(3000, 3000)...)
	r.Start()
	r.Await(counts{Applied: 3000})
	r.AwaitSQL("SELECT sum(n) = 3000 FROM accounts")
}

func TestLockedRowHoldsUpOnlyItsEvent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Waves(func(ctx context.Context, tx *worker.Tx, events []*decoded) error {
		for _, e := range events {
			if _, err := tx.Exec(ctx, "SELECT FROM healed WHERE event_id = $1 FOR UPDATE", e.ID); err != nil {
				return err
			}
			if err := writeEffect(ctx, tx, e); err != nil {
				return err
			}
		}
		return nil
	})), rig.Schedule(time.Hour), rig.With(func(c *worker.Config) { c.LockTimeout = 100 * time.Millisecond }))
	r.Heal("e40")
	holder, err := r.DB.Begin(t.Context())
	r.Must(err)
	defer holder.Rollback(t.Context())
	_, err = holder.Exec(t.Context(), "SELECT FROM healed FOR UPDATE")
	r.Must(err)
	r.Send(spread(100, 100)...)
	r.Start()
	r.Await(counts{Applied: 99, Waiting: 1})
	r.AwaitSQL("SELECT event_id = 'e40' AND error_type = 'SQLSTATE 55P03' AND attempts = 1 FROM onceward_inbox")
}

func TestMissingTableIsAnOutage(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain, rig.Schedule(time.Hour))
		r.Exec("ALTER TABLE effects RENAME TO elsewhere")
		r.Send(spread(10, 3)...)
		r.Start().AwaitWaiting(t, "effects")
		r.Exec("ALTER TABLE elsewhere RENAME TO effects")
		r.Await(counts{Applied: 10})
	})
}

func TestDecoderFailures(t *testing.T) {
	t.Parallel()
	forever := make(chan struct{})
	t.Cleanup(func() { close(forever) })
	var registryDown atomic.Bool
	registryDown.Store(true)
	domain := testdomain.New(testdomain.Runs)
	plain := domain.Decode
	domain.Decode = func(ctx context.Context, record *worker.Record) (decoded, error) {
		e, err := plain(ctx, record)
		switch {
		case e.ID == "panics":
			panic("decoder")
		case e.ID == "hangs":
			<-forever
		case e.ID == "skipped":
			return e, worker.Ignore
		case e.ID == "waits" && registryDown.Load():
			return decoded{}, worker.Unavailable(errors.New("registry is down"))
		}
		return e, err
	}
	r := rig.New(t, domain, rig.Schedule(time.Millisecond), rig.With(func(c *worker.Config) { c.HandlerTimeout = time.Second }))
	r.Send(event{ID: "panics"}, event{ID: "hangs"}, event{ID: "skipped"}, event{ID: strings.Repeat("x", 3200)}, event{ID: "a\x00b"},
		event{ID: "waits", Key: "a"}, event{ID: "next", Key: "a", Seq: 1}, event{ID: "fine", Key: "b"})
	r.Start()
	r.Await(counts{Applied: 1, Ignored: 1, Dead: 4, Waiting: 2, Held: 1})
	r.AwaitSQL("SELECT attempts = 0 FROM onceward_inbox WHERE state = 'retrying'")
	registryDown.Store(false)
	r.Await(counts{Applied: 3, Ignored: 1, Dead: 4})
	wantApplied(t, r, "a", "waits", "next")
}

func TestSlowHandlerCommitsAsItGoes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		time.Sleep(60 * time.Millisecond)
		return writeEffect(ctx, tx, e)
	})))
	r.Send(spread(50, 4)...)
	r.Start()
	r.Await(counts{Applied: 50})
	wantInOrder(t, r)
	r.AwaitSQL("SELECT count(DISTINCT processed_at) > 1 FROM processed_events")
}

func TestDecoderThatHangsInALaterBatchCostsOnlyItsRecord(t *testing.T) {
	t.Parallel()
	forever := make(chan struct{})
	t.Cleanup(func() { close(forever) })
	domain := testdomain.New(testdomain.Runs)
	decode := domain.Decode
	domain.Decode = func(ctx context.Context, record *worker.Record) (decoded, error) {
		if record.Offset == 25 {
			<-forever
		}
		return decode(ctx, record)
	}
	r := rig.New(t, domain, rig.Schedule(time.Hour), rig.With(func(c *worker.Config) { c.BatchSize, c.HandlerTimeout = 10, 2*time.Second }))
	r.Send(spread(40, 40)...)
	r.Start()
	r.Await(counts{Applied: 39, Waiting: 1})
	if offsets := rig.Column[int](r, "SELECT source_offset FROM onceward_inbox"); !slices.Equal(offsets, []int{25}) {
		t.Fatalf("offsets %v wait, want 25", offsets)
	}
}
