package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

// errMissed says that a fault found nothing to strike at. It does not count, and is tried again.
var errMissed = errors.New("the fault missed")

// schedule starts faults at an even pace. Faults of different lanes overlap.
type schedule struct {
	seed     uint64
	interval time.Duration
	pending  []plannedFault
	// room is how many more faults each lane can take.
	room       map[lane]int
	unfinished atomic.Int64

	injected map[string]int
	// overlapping counts faults that began while another was running.
	overlapping int
}

type plannedFault struct {
	*fault
	number uint64
}

func newSchedule(o Options) *schedule {
	s := &schedule{
		seed: o.Seed, interval: o.Duration / time.Duration(o.Faults+1), pending: plan(o.Seed, o.Faults), injected: map[string]int{},
		// One worker is always left alone, so that someone can take over.
		room: map[lane]int{workerLane: o.Workers - 1, scaleLane: 1, commitLane: 2, postgresLane: 1, brokerLane: 1, operatorLane: 2, partnerLane: 1},
	}
	s.unfinished.Store(int64(o.Faults))
	return s
}

// plan deals faults from shuffled decks. The first has one of each kind, so that a short run has them all.
func plan(seed uint64, count int) []plannedFault {
	dice := rand.New(rand.NewPCG(seed, 0))
	var planned []plannedFault
	scalings := 0
	for len(planned) < count {
		var deck []*fault
		for _, kind := range faults {
			copies := kind.weight
			if len(planned) == 0 {
				copies = 1
			}
			deck = append(deck, slices.Repeat([]*fault{kind}, copies)...)
		}
		dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, kind := range deck {
			if kind.lane == scaleLane {
				kind = []*fault{scaleUp, scaleDown}[scalings%2]
				scalings++
			}
			planned = append(planned, plannedFault{kind, uint64(len(planned))})
		}
	}
	return planned[:count]
}

// play returns once every fault has struck and healed. Even on an error, none is left running.
func (s *schedule) play(ctx context.Context, r *run) error {
	type ending struct {
		plannedFault
		overlapped bool
		err        error
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	endings, running, began := make(chan ending), 0, time.Now()
	total := len(s.pending)
	// A schedule that has fallen behind catches up at four times the pace.
	tick := time.NewTicker(min(s.interval/4, time.Second))
	defer tick.Stop()
	for running > 0 || (len(s.pending) > 0 && ctx.Err() == nil) {
		select {
		case <-tick.C:
			i := slices.IndexFunc(s.pending, func(f plannedFault) bool { return s.room[f.lane] > 0 })
			if i < 0 || ctx.Err() != nil || time.Since(began) < time.Duration(total-len(s.pending)+1)*s.interval {
				continue
			}
			f, overlapped := s.pending[i], running > 0
			s.pending = slices.Delete(s.pending, i, i+1)
			s.room[f.lane]--
			running++
			r.operator.log.Info("fault begins", "number", f.number, "kind", f.name)
			go func() { endings <- ending{f, overlapped, f.inject(r, ctx, rand.New(rand.NewPCG(s.seed, f.number+1)))} }()
		case end := <-endings:
			s.room[end.lane]++
			running--
			r.operator.log.Info("fault ends", "number", end.number, "kind", end.name, "error", end.err)
			switch {
			case errors.Is(end.err, errMissed):
				// A few places back, so that it does not keep the rest waiting.
				s.pending = slices.Insert(s.pending, min(len(s.pending), 2), end.plannedFault)
			case end.err != nil:
				fail(fmt.Errorf("%s: %w", end.name, end.err))
			default:
				s.unfinished.Add(-1)
				s.injected[end.name]++
				if end.overlapped {
					s.overlapping++
				}
			}
		}
	}
	return context.Cause(ctx)
}
