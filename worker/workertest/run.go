// Package workertest tests a domain on the real engine, a real Postgres and an in-process broker.
// [Run] shows that duplicates and failures change nothing; [Start] gives a worker to try single events on.
// Neither needs a TestMain, a running server or a setting. docs/testing.md has examples.
package workertest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"example.com/onceward/worker"
)

// SeedVariable names the environment variable that repeats a run's choices. Without it each run makes new ones.
const SeedVariable = "WORKERTEST_SEED"

// Run applies the domain's samples once cleanly, and then with duplicates, other batch boundaries, failed
// commits, crashes, transient failures and replay, each on a database of its own. Every run must leave the same
// tables, emitted records and dead letters, and pass `onceward verify`.
//
// newDomain is called for each worker, from several goroutines.
func Run[T any](t testing.TB, newDomain func() worker.Domain[T], options ...Option) {
	t.Helper()
	seed, err := chooseSeed()
	if err != nil {
		t.Errorf("workertest: %v", err)
		return
	}
	s := suite{options: collect(options), newService: func() worker.Service { return onOneTopic(newDomain()) }, seed: seed}
	for _, fault := range s.run(t.Context()) {
		t.Errorf("workertest, %s=%d: %v", SeedVariable, seed, fault)
	}
}

func chooseSeed() (uint64, error) {
	text := os.Getenv(SeedVariable)
	if text == "" {
		return rand.Uint64N(1e9), nil
	}
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s=%q is not a whole number", SeedVariable, text)
	}
	return seed, nil
}

// onOneTopic hides from the decoder that each run's broker gives the topic another id.
func onOneTopic[T any](domain worker.Domain[T]) worker.Domain[T] {
	decode := domain.Decode
	domain.Decode = func(ctx context.Context, record *worker.Record) (worker.Event[T], error) {
		same := *record
		same.TopicID = "workertest"
		return decode(ctx, &same)
	}
	return domain
}

type suite struct {
	options
	newService func() worker.Service
	seed       uint64
	records    []worker.Record
	applied    []string
}

// run returns a fault for each ordeal that the domain fails.
func (s *suite) run(ctx context.Context) []error {
	if s.records = s.samples(s.newService().Describe()); len(s.records) == 0 {
		return []error{errors.New("there are no samples; set Spec.Samples or pass workertest.Records")}
	}
	want, err := s.try(ctx, 0, func(t *trial, ctx context.Context) error { return s.cleanRun(ctx, t) })
	if err != nil {
		return []error{fmt.Errorf("the clean run: %w", err)}
	}

	faults := make([]error, len(ordeals))
	var trials sync.WaitGroup
	for i, ordeal := range ordeals {
		trials.Go(func() {
			got, err := s.try(ctx, uint64(i+1), ordeal.run)
			if got != nil {
				if differences := diff(want, got); differences != "" {
					err = errors.Join(fmt.Errorf("the result (+) differs from the clean run's (-)\n%sPerhaps %s. "+
						"Leave generated ids and clock columns out with workertest.Without", differences, ordeal.suspect), err)
				}
			}
			if err != nil {
				faults[i] = fmt.Errorf("with %s: %w", ordeal.name, err)
			}
		})
	}
	trials.Wait()
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

// try runs the samples in a new world. If only the books are wrong, it returns the result as well.
func (s *suite) try(ctx context.Context, number uint64, run func(*trial, context.Context) error) (_ result, err error) {
	t := &trial{
		world:   world{options: s.options, newService: s.newService},
		samples: s.records, applied: s.applied, random: rand.New(rand.NewPCG(s.seed, number)),
	}
	defer func() { err = errors.Join(err, t.close()) }()
	// More attempts than the injected failures can spend on one event.
	if err := t.open(ctx, slices.Repeat([]time.Duration{10 * time.Millisecond}, 8)...); err != nil {
		return nil, err
	}
	if err := run(t, ctx); err != nil {
		return nil, err
	}
	r, err := t.result(ctx)
	if err != nil {
		return nil, err
	}
	books, err := t.operator.Verify(ctx)
	for _, check := range books.Checks {
		if check.Fault != "" {
			err = errors.Join(err, fmt.Errorf("the check %q fails: %s", check.Name, check.Fault))
		}
	}
	return r, err
}

// cleanRun also makes sure that the samples test something.
func (s *suite) cleanRun(ctx context.Context, t *trial) (err error) {
	if err := t.clean(ctx); err != nil {
		return err
	}
	var dead []string
	for letter, readErr := range t.operator.Letters(ctx) {
		if readErr != nil {
			return readErr
		}
		if dead = append(dead, letter.EventID); !slices.Contains(s.dead, letter.EventID) {
			err = errors.Join(err, fmt.Errorf("sample %d is a dead letter: %q; mend it, or pass workertest.Dead(%q)", letter.Offset+1, letter.Error, letter.EventID))
		}
	}
	for _, id := range s.dead {
		if !slices.Contains(dead, id) {
			err = errors.Join(err, fmt.Errorf("workertest.Dead names %q, which is no dead letter", id))
		}
	}
	if err != nil {
		return err
	}
	s.applied, err = t.column(ctx, "SELECT event_id FROM processed_events WHERE processed_at IS NOT NULL ORDER BY partition_id, source_offset")
	if err == nil && len(s.applied) == 0 {
		return errors.New("no sample was applied")
	}
	return err
}
