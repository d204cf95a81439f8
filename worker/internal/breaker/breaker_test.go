package breaker

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func call(t *testing.T, b *Breaker) func(Result) {
	t.Helper()
	report, ok := b.Allow()
	if !ok {
		t.Fatal("the call was not allowed")
	}
	return report
}

func trip(t *testing.T, b *Breaker) {
	t.Helper()
	for range failuresToTrip {
		call(t, b)(Down)
	}
	if _, ok := b.Allow(); ok || !b.Open() {
		t.Fatal("the breaker is still closed")
	}
}

func TestProbesKeepComingWhenTheyFailOrHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100, DefaultPace, func(bool) {})
		trip(t, b)
		last := time.Now()
		for probes := 0; probes < 30; time.Sleep(100 * time.Millisecond) {
			report, ok := b.Allow()
			if gap := time.Since(last); gap > 5*time.Second || (ok && gap < DefaultPace.Probe) {
				t.Fatalf("probe %d came after %s", probes, gap)
			}
			if !ok {
				continue
			}
			if probes, last = probes+1, time.Now(); probes%3 == 0 {
				time.Sleep(1900 * time.Millisecond)
				report(Down)
			}
		}
	})
}

func TestRecoveryRampsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changes []bool
		b := New(100, DefaultPace, func(open bool) { changes = append(changes, open) })
		if b.Limit() != 100 {
			t.Fatalf("a new breaker allows %d calls", b.Limit())
		}
		trip(t, b)
		time.Sleep(DefaultPace.Probe + time.Millisecond)
		hung := call(t, b)
		time.Sleep(DefaultPace.Probe)
		call(t, b)(Up)
		hung(Down)

		var limits []int
		for range 3 {
			limits = append(limits, b.Limit())
			time.Sleep(DefaultPace.Ramp / 2)
		}
		if !slices.Equal(limits, []int{1, 10, 100}) || !slices.Equal(changes, []bool{true, false}) {
			t.Errorf("limits were %v and changes %v", limits, changes)
		}
	})
}

func TestScatteredFailuresAndUnknownResultsDoNotTrip(t *testing.T) {
	b := New(100, DefaultPace, func(bool) { t.Error("the breaker changed") })
	for range 20 {
		for _, result := range []Result{Down, Unknown, Down, Unknown, Unknown, Down, Down, Up} {
			call(t, b)(result)
		}
	}
}
