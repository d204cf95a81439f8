package chaos

import (
	"slices"
	"testing"
)

func TestPlanFollowsTheSeed(t *testing.T) {
	if !slices.Equal(plan(1, 200), plan(1, 200)) {
		t.Error("one seed gave two plans")
	}
	if slices.Equal(plan(1, 200), plan(2, 200)) {
		t.Error("two seeds gave one plan")
	}
}

func TestPlanStartsWithEveryKindAndKeepsItsWorkers(t *testing.T) {
	for seed := range uint64(50) {
		planned := plan(seed, 500)
		for _, kind := range faults {
			if !slices.ContainsFunc(planned[:len(faults)], func(f plannedFault) bool { return f.fault == kind }) {
				t.Errorf("seed %d: the first deck lacks %s", seed, kind.name)
			}
		}
		extra := 0
		for _, f := range planned {
			if extra += map[*fault]int{scaleUp: 1, scaleDown: -1}[f.fault]; extra < 0 || extra > 1 {
				t.Fatalf("seed %d: fault %d leaves %d extra workers", seed, f.number, extra)
			}
		}
	}
}
