package retry_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/onceward/internal/testenv/seeded"
	"example.com/onceward/worker/retry"
)

// The generators cover what the settings allow.
const year = 365 * 24 * time.Hour

func delays(least time.Duration) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.Int64Range(int64(least), int64(year)), func(n int64) time.Duration { return time.Duration(n) })
}

func exponential(t *rapid.T) retry.Policy {
	initial := delays(time.Millisecond).Draw(t, "initial")
	return retry.Policy{
		Initial: initial, Cap: delays(initial).Draw(t, "cap"),
		Multiplier: rapid.Float64Range(1, 100).Draw(t, "multiplier"), Attempts: rapid.IntRange(1, 2000).Draw(t, "attempts"),
	}
}

func wantNear(t *rapid.T, delay time.Duration, step float64) {
	const rounding = 0.002
	if math.Abs(float64(delay)/step-1) > retry.Jitter+rounding {
		t.Fatalf("delay %s is too far from its step %s", delay, time.Duration(step))
	}
}

func TestDelayGrowsByTheMultiplierAndNeverPassesTheCap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		policy, failures := exponential(t), rapid.IntRange(1, 1000).Draw(t, "failures")
		delay := policy.Delay(failures)
		wantNear(t, delay, min(float64(policy.Initial)*math.Pow(policy.Multiplier, float64(failures-1)), float64(policy.Cap)/(1+retry.Jitter)))
		for _, delay := range []time.Duration{delay, policy.Delay(0), policy.Delay(math.MaxInt)} {
			if delay <= 0 || delay > policy.Cap {
				t.Fatalf("delay %s is not within the cap %s", delay, policy.Cap)
			}
		}
	})
}

func TestScheduleGivesOneRetryPerEntry(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		policy := exponential(t)
		policy.Schedule = rapid.SliceOfN(delays(time.Millisecond), 1, 10).Draw(t, "schedule")
		failures := 1
		for ; !policy.Exhausted(failures); failures++ {
			wantNear(t, policy.Delay(failures), float64(policy.Schedule[failures-1]))
		}
		if failures != len(policy.Schedule)+1 {
			t.Fatalf("exhausted after %d failures", failures)
		}
		wantNear(t, policy.Delay(failures), float64(policy.Schedule[failures-2]))
	})
}

func TestAttemptsCountTheFirstTry(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		if policy := exponential(t); policy.Exhausted(policy.Attempts-1) || !policy.Exhausted(policy.Attempts) {
			t.Fatalf("not exhausted at exactly %d failures", policy.Attempts)
		}
	})
}

func TestSpreadOnlyLengthens(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		named := delays(1).Draw(t, "delay")
		if got := retry.Spread(named); got < named || float64(got) > float64(named)*(1+retry.Jitter) {
			t.Fatalf("%s became %s", named, got)
		}
	})
}

func TestDelaysStillSpreadAtTheCap(t *testing.T) {
	samples := make([]time.Duration, 1000)
	for i := range samples {
		samples[i] = retry.Default.Delay(50)
	}
	slices.Sort(samples)
	if low, high := samples[250], samples[750]; high-low < retry.Default.Cap/10 || samples[900] == samples[999] {
		t.Fatalf("delays bunch up: half are from %s to %s", low, high)
	}
}

func TestDefaultLastsAboutAnHour(t *testing.T) {
	var total time.Duration
	for failures := 1; !retry.Default.Exhausted(failures); failures++ {
		total += retry.Default.Delay(failures)
	}
	if total < 45*time.Minute || total > 75*time.Minute {
		t.Fatalf("the retries last %s", total)
	}
}
