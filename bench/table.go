package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// metric says how to read a score.
type metric struct {
	number, unit  string
	lowerIsBetter bool
}

var (
	throughput = metric{number: "%.0f", unit: "events/s"}
	latency    = metric{number: "%.2f", unit: "ms", lowerIsBetter: true}
)

func (m metric) format(score float64) string { return fmt.Sprintf(m.number+" %s", score, m.unit) }

// lead is how many times better our score is than theirs.
func (m metric) lead(ours, theirs float64) float64 {
	if m.lowerIsBetter {
		return theirs / ours
	}
	return ours / theirs
}

// row holds a contestant's runs of a workload, beside those of the first contestant.
type row struct {
	workload      workload
	contestant    contestant
	results, ours []result
}

func printTable(w io.Writer, rows []row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "workload\tcontestant\tevents\tmedian\trange\t%s's lead\tp99\tpeak RSS\tCPU/event\n", contestants[0])
	score := func(r result) float64 { return r.score }
	for _, r := range rows {
		m, scores, events := r.workload.metric, column(r.results, score), r.results[0].events
		median := quantile(scores, 0.5)
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t"+m.number+"-"+m.number+"\t%.1fx\t%s\t%s\t%s\n",
			r.workload, r.contestant, events, m.format(median), slices.Min(scores), slices.Max(scores),
			m.lead(quantile(column(r.ours, score), 0.5), median),
			optional("%.2f ms", quantile(column(r.results, func(r result) float64 { return milliseconds(r.p99) }), 0.5)),
			optional("%.0f MB", slices.Max(column(r.results, func(r result) float64 { return float64(r.peakRSS) / 1e6 }))),
			optional("%.1f µs", quantile(column(r.results, func(r result) float64 { return r.cpu.Seconds() * 1e6 / float64(events) }), 0.5)))
	}
	return table.Flush()
}

func column(results []result, figure func(result) float64) []float64 {
	figures := make([]float64, len(results))
	for i, r := range results {
		figures[i] = figure(r)
	}
	return figures
}

func optional(format string, figure float64) string {
	if figure == 0 {
		return "-"
	}
	return fmt.Sprintf(format, figure)
}

// quantile goes by nearest rank, so it is always a value that was measured.
func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
