package main

import "fmt"

// A target bounds a figure that is worked out from a workload's results.
type target struct {
	wanted string
	// value is NaN while a result that it needs is missing.
	value  func(rs *results, workload string) float64
	format string
	met    func(value float64) bool
}

func atLeast(bound float64) func(float64) bool { return func(v float64) bool { return v >= bound } }
func atMost(bound float64) func(float64) bool  { return func(v float64) bool { return v <= bound } }
func under(bound float64) func(float64) bool   { return func(v float64) bool { return v < bound } }

func ratio(of figure, contestant, other string) func(*results, string) float64 {
	return func(rs *results, w string) float64 {
		return rs.of(w, contestant).median(of) / rs.of(w, other).median(of)
	}
}

func ourHighest(of figure) func(*results, string) float64 {
	return func(rs *results, w string) float64 { return rs.of(w, us).highest(of) }
}

func faster(times float64, peer string) target {
	return target{fmt.Sprintf("at least %g× %s", times, peer), ratio(score, us, peer), "%.2f×", atLeast(times)}
}

func delayWithin(times float64, peer string) target {
	return target{fmt.Sprintf("at most %g× %s", times, peer), ratio(score, us, peer), "%.2f×", atMost(times)}
}

// keeps compares with our own rate on another workload.
func keeps(share float64, base, called string) target {
	return target{fmt.Sprintf("at least %g× %s", share, called), func(rs *results, w string) float64 {
		return rs.of(w, us).median(score) / rs.of(base, us).median(score)
	}, "%.2f×", atLeast(share)}
}

func costsUnder(share float64, feature, with, without string) target {
	return target{fmt.Sprintf("under %g%% of throughput for %s", 100*share, feature), func(rs *results, w string) float64 {
		return 100 * (1 - ratio(score, with, without)(rs, w))
	}, "%.1f%%", under(100 * share)}
}

func memoryShare(peer string) target {
	return target{"at most a third of " + peer + "'s peak memory", ratio(peakMB, us, peer), "%.2f×", atMost(1.0 / 3)}
}

func memoryCap() target { return target{"under 200 MB", ourHighest(peakMB), "%.0f MB", under(200)} }

func idleCap() target {
	return target{"under 1% of a core", func(rs *results, w string) float64 { return rs.of(w, us).median(score) }, "%.1f%%", under(1)}
}

func connectionCap(most float64) target {
	connections := func(r result) float64 { return float64(r.Connections) }
	return target{fmt.Sprintf("at most %g connections", most), ourHighest(connections), "%.0f", atMost(most)}
}
