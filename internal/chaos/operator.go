package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/internal/chaos/accounts"
	"example.com/onceward/internal/chaos/script"
	"example.com/onceward/store"
	"example.com/onceward/worker/admin"
)

// actionTimeout bounds an operator's action, which other faults may hold up.
const actionTimeout = 15 * time.Second

// operator does what a person on call would, through the same package as the command line.
type operator struct {
	admin *admin.Admin
	pool  *pgxpool.Pool
	log   *slog.Logger
	file  *os.File
	// replayed counts letters, and resumed the times that calls were paused.
	replayed, resumed atomic.Int64
}

// newOperator also sets the group up.
func newOperator(ctx context.Context, t target, logs string) (*operator, error) {
	file, err := os.Create(filepath.Join(logs, "operator.log"))
	if err != nil {
		return nil, err
	}
	config := t.config(file)
	o := &operator{file: file, log: config.Logger}
	const connections = 4
	if o.pool, err = store.Open(ctx, t.DatabaseURL, connections, nil); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if o.admin, err = admin.Open(ctx, config, accounts.New(t.PartnerURL).Spec); err != nil {
		o.pool.Close()
		return nil, errors.Join(err, file.Close())
	}
	if _, err := o.admin.Setup(ctx, admin.SetupOptions{Partitions: script.Partitions}); err != nil {
		o.close()
		return nil, fmt.Errorf("setting up: %w", err)
	}
	return o, nil
}

func (o *operator) close() {
	o.admin.Close()
	o.pool.Close()
	o.file.Close()
}

// makeRounds resumes calls and replays what can be mended. What fails is left for the next round.
func (o *operator) makeRounds(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	if err := errors.Join(o.resumeCalls(ctx), o.replayMended(ctx)); err != nil {
		o.log.Warn("making the rounds", "error", err)
	}
}

// resumeCalls needs no look at the partner's side first, since this partner honours its keys.
func (o *operator) resumeCalls(ctx context.Context) error {
	result, err := o.admin.ResumeCalls(ctx, "the partner honours idempotency keys")
	if err == nil && result.Changed {
		o.resumed.Add(1)
	}
	return err
}

func (o *operator) replayMended(ctx context.Context) error {
	broken, _, err := o.letters(ctx)
	if err != nil {
		return err
	}
	// Fresh letters stay a while, to hold their keys through faults and to be there for replayAtOnce.
	broken = slices.DeleteFunc(broken, func(letter admin.Letter) bool { return time.Since(letter.FailedAt) < 3*time.Second })
	if len(broken) == 0 {
		return nil
	}
	selection, err := o.mend(ctx, broken)
	if err != nil {
		return err
	}
	_, err = o.replay(ctx, selection)
	return err
}

// letters sorts the dead letters into those that mending helps, and the rest.
func (o *operator) letters(ctx context.Context) (broken, hopeless []admin.Letter, err error) {
	for letter, err := range o.admin.Letters(ctx) {
		switch {
		case err != nil:
			return nil, nil, err
		case letter.Class == "permanent" && letter.EventID != "":
			broken = append(broken, letter)
		default:
			hopeless = append(hopeless, letter)
		}
	}
	return broken, hopeless, nil
}

// mend mends the broken letters' events, and selects them together with the others.
func (o *operator) mend(ctx context.Context, broken []admin.Letter, others ...admin.Letter) (admin.Selection, error) {
	numbers := make([]int32, len(broken))
	for i, letter := range broken {
		var err error
		if numbers[i], err = script.NumberOf(letter.EventID); err != nil {
			return admin.Selection{}, err
		}
	}
	if err := accounts.Mend(ctx, o.pool, numbers); err != nil {
		return admin.Selection{}, err
	}
	var ids []uuid.UUID
	for _, letter := range slices.Concat(broken, others) {
		ids = append(ids, letter.ID)
	}
	return o.admin.Select(ctx, ids...)
}

func (o *operator) replay(ctx context.Context, selection admin.Selection) (int64, error) {
	run, err := o.admin.Replay(ctx, selection, "chaos run")
	o.replayed.Add(run.Queued())
	return run.Queued(), err
}

// missed turns an action that another fault got in the way of into a miss.
func missed(err error) error { return errors.Join(errMissed, err) }

// replayAtOnce replays the same letters from three terminals: mended ones, and some that will fail again.
func (o *operator) replayAtOnce(ctx context.Context, dice *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	broken, hopeless, err := o.letters(ctx)
	if err != nil {
		return missed(err)
	}
	dice.Shuffle(len(hopeless), func(i, j int) { hopeless[i], hopeless[j] = hopeless[j], hopeless[i] })
	selection, err := o.mend(ctx, broken, hopeless[:min(len(hopeless), 5)]...)
	if err != nil {
		return missed(err)
	}
	var terminals sync.WaitGroup
	var done [3]int64
	var failures [len(done)]error
	for i := range done {
		terminals.Go(func() { done[i], failures[i] = o.replay(ctx, selection) })
	}
	terminals.Wait()
	if slices.Max(done[:]) == 0 {
		return missed(errors.Join(failures[:]...))
	}
	return nil
}

// rewind moves one partition's stored offset back under its running owner.
func (o *operator) rewind(ctx context.Context, dice *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	scope := admin.Scope{Topic: script.InputTopic, Partitions: []int32{dice.Int32N(script.Partitions)}}
	plan, err := o.admin.PlanMoves(ctx, scope, admin.Beginning)
	if err != nil || plan[0].From == 0 {
		return missed(err)
	}
	const furthest = 10_000
	plan[0].To = max(plan[0].From-1-dice.Int64N(furthest), 0)
	if _, err := o.admin.MoveOffsets(ctx, plan, "chaos run"); err != nil {
		return missed(err)
	}
	return nil
}

func (o *operator) backlog(ctx context.Context) (backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	status, err := o.admin.Status(ctx)
	if err != nil {
		return backlog{}, err
	}
	if status.Lag == nil {
		return backlog{}, errors.New(status.KafkaError)
	}
	broken, _, err := o.letters(ctx)
	return backlog{Counts: status.Counts, Lag: *status.Lag, Outbox: status.Outbox.Records, ToMend: len(broken)}, err
}
