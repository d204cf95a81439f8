package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// metric says how to read a score.
type metric struct {
	unit     string
	decimals int
}

var (
	throughput = metric{unit: "events/s"}
	delay      = metric{unit: "ms", decimals: 1}
	idleCPU    = metric{unit: "% of a core", decimals: 1}
)

func (m metric) number(value float64) string {
	if m.decimals == 0 {
		return commas(value)
	}
	return fmt.Sprintf("%.*f", m.decimals, value)
}

func commas(value float64) string { return humanize.Comma(int64(math.Round(value))) }

// markdown gives a table of the targets and a table of the measurements, leaving out what has no results.
func (rs *results) markdown(table []workload) string {
	var text strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | ")) }

	text.WriteString("| Workload | Target | Measured | Met |\n|---|---|--:|---|\n")
	for _, w := range table {
		for _, t := range w.targets {
			if value := t.value(rs, w.name); !math.IsNaN(value) {
				row(w.title, t.wanted, fmt.Sprintf(t.format, value), map[bool]string{true: "yes", false: "**no**"}[t.met(value)])
			}
		}
	}

	text.WriteString("\n| Workload | Contestant | Runs | Events | Median | Range | Peak MB | CPU µs | Postgres µs | WAL bytes | Table bytes |\n" +
		"|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, w := range table {
		for _, c := range w.contestants {
			found := rs.of(w.name, c.name)
			if len(found) == 0 {
				continue
			}
			cell := func(decimals int, of figure) string {
				if value := found.median(of); value != 0 {
					return metric{decimals: decimals}.number(value)
				}
				return ""
			}
			median := w.metric.number(found.median(score)) + " " + w.metric.unit
			if w.metric == delay {
				median += " (p50 " + cell(1, func(r result) float64 { return r.MedianDelay }) + ")"
			}
			row("`"+w.name+"`", c.name, fmt.Sprint(len(found)), cell(0, func(r result) float64 { return float64(r.Events) }), median,
				w.metric.number(found.lowest(score))+" to "+w.metric.number(found.highest(score)), cell(0, peakMB),
				cell(1, func(r result) float64 { return r.CPU }), cell(1, func(r result) float64 { return r.PostgresCPU }),
				cell(0, func(r result) float64 { return r.WAL }), cell(0, func(r result) float64 { return r.Tables }))
		}
	}

	c := rs.Conditions
	fmt.Fprintf(&text, "\nMeasured with `-events %d -seed %d -window %s%s`. CPU, WAL and table bytes are per event.\n", c.Events, c.Seed, c.Window, c.Changes)
	return text.String()
}
