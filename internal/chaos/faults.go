package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"example.com/onceward/internal/chaos/pgproxy"
)

// lane groups faults that would get in each other's way.
type lane int

const (
	workerLane lane = iota
	scaleLane
	commitLane
	postgresLane
	brokerLane
	operatorLane
	partnerLane
)

// fault is a kind of fault. inject breaks something, and returns once it has put it back.
type fault struct {
	name string
	lane lane
	// weight is its share of a hundred faults. Those that stop everything for long are rare, so that work goes on.
	weight int
	inject func(r *run, ctx context.Context, dice *rand.Rand) error
}

var (
	scaleUp   = &fault{"scale up", scaleLane, 4, (*run).scaleUp}
	scaleDown = &fault{"scale down", scaleLane, 4, (*run).scaleDown}

	faults = []*fault{
		{"SIGKILL", workerLane, 9, (*run).kill},
		{"SIGSTOP and SIGCONT", workerLane, 10, (*run).freeze},
		{"relay killed between publish and delete", workerLane, 4, killRelay(deletingFromOutbox, pgproxy.CutBefore)},
		{"relay killed as its delete commits", workerLane, 3, killRelay(committingDelete, pgproxy.CutAfter)},
		scaleUp,
		scaleDown,
		{"connection cut before COMMIT", commitLane, 15, cutCommit(pgproxy.CutBefore)},
		{"connection cut after COMMIT", commitLane, 15, cutCommit(pgproxy.CutAfter)},
		{"Postgres crash", postgresLane, 3, (*run).crashPostgres},
		{"promotion of a lagging replica", postgresLane, 2, (*run).promoteReplica},
		{"broker loss", brokerLane, 2, (*run).loseBroker},
		{"offset rewind", operatorLane, 11, (*run).rewind},
		{"concurrent replays", operatorLane, 10, (*run).replayAtOnce},
		{"partner outage", partnerLane, 3, upsetPartner(down, 4*time.Second)},
		{"partner's replies lost", partnerLane, 5, upsetPartner(losingReplies, 1500*time.Millisecond)},
	}
)

// between is a duration from least up to most.
func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

// strikeWorker acts on a worker at any time at all, in the middle of a batch, or as it commits.
func (r *run) strikeWorker(ctx context.Context, dice *rand.Rand, strike func(*member)) (*member, error) {
	if at := []moment{noMoment, booking, committing}[dice.IntN(3)]; at != noMoment {
		return r.fleet.ambush(ctx, &trap{at: at, strike: strike})
	}
	m, err := r.fleet.claim(ctx, dice)
	if err == nil {
		strike(m)
	}
	return m, err
}

func (r *run) kill(ctx context.Context, dice *rand.Rand) error {
	m, err := r.strikeWorker(ctx, dice, (*member).kill)
	if err != nil {
		return err
	}
	return r.restart(ctx, dice, m)
}

func killRelay(at moment, verdict pgproxy.Verdict) func(*run, context.Context, *rand.Rand) error {
	return func(r *run, ctx context.Context, dice *rand.Rand) error {
		m, err := r.fleet.ambush(ctx, &trap{at: at, strike: (*member).kill, verdict: verdict})
		if err != nil {
			return err
		}
		return r.restart(ctx, dice, m)
	}
}

func (r *run) restart(ctx context.Context, dice *rand.Rand, m *member) error {
	defer m.release()
	if err := sleep(ctx, between(dice, 100*time.Millisecond, 600*time.Millisecond)); err != nil {
		return err
	}
	return r.fleet.start(m)
}

func (r *run) freeze(ctx context.Context, dice *rand.Rand) error {
	m, err := r.strikeWorker(ctx, dice, func(m *member) { m.signal(syscall.SIGSTOP) })
	if err != nil {
		return err
	}
	defer m.release()
	defer m.signal(syscall.SIGCONT)
	if dice.IntN(2) == 0 {
		return sleep(ctx, between(dice, 100*time.Millisecond, time.Second))
	}
	// Long enough to wake up with partitions that are another's by now.
	return sleep(ctx, between(dice, sessionTimeout+time.Second, sessionTimeout+3*time.Second))
}

func (r *run) scaleUp(context.Context, *rand.Rand) error { return r.fleet.grow() }

func (r *run) scaleDown(ctx context.Context, dice *rand.Rand) error {
	m, err := r.fleet.claim(ctx, dice)
	if err == nil {
		r.fleet.retire(ctx, m)
	}
	return err
}

func cutCommit(verdict pgproxy.Verdict) func(*run, context.Context, *rand.Rand) error {
	return func(r *run, ctx context.Context, _ *rand.Rand) error {
		_, err := r.fleet.ambush(ctx, &trap{at: committing, verdict: verdict})
		return err
	}
}

func (r *run) crashPostgres(ctx context.Context, dice *rand.Rand) error {
	r.postgres.Crash()
	if err := sleep(ctx, between(dice, 0, time.Second)); err != nil {
		return err
	}
	return r.postgres.Start(ctx)
}

// promoteReplica takes the database back in time under running workers.
func (r *run) promoteReplica(ctx context.Context, dice *rand.Rand) (err error) {
	replica, err := r.postgres.StartReplica(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, replica.Close()) }()
	if err := replica.Lag(ctx); err != nil {
		return err
	}
	if err := sleep(ctx, between(dice, 300*time.Millisecond, 1500*time.Millisecond)); err != nil {
		return err
	}
	// Wait for a batch to commit, so that the replica surely lacks something.
	if _, err := r.fleet.ambush(ctx, &trap{at: committing}); err != nil {
		return err
	}
	if err := sleep(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	return replica.FailOver(ctx)
}

func (r *run) loseBroker(ctx context.Context, dice *rand.Rand) error {
	node := dice.IntN(brokerCount)
	if err := r.brokers.Kill(node); err != nil {
		return err
	}
	if err := sleep(ctx, between(dice, time.Second, 4*time.Second)); err != nil {
		return err
	}
	return r.brokers.Restart(ctx, node)
}

func (r *run) rewind(ctx context.Context, dice *rand.Rand) error { return r.operator.rewind(ctx, dice) }

func (r *run) replayAtOnce(ctx context.Context, dice *rand.Rand) error {
	return r.operator.replayAtOnce(ctx, dice)
}

func upsetPartner(upset mood, longest time.Duration) func(*run, context.Context, *rand.Rand) error {
	return func(r *run, ctx context.Context, dice *rand.Rand) error {
		r.partner.setMood(upset)
		err := sleep(ctx, between(dice, longest/4, longest))
		if spoiled := r.partner.setMood(healthy); err == nil && spoiled == 0 {
			return errMissed
		}
		return err
	}
}
