package console

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/onceward/worker/admin"
)

// The chart's plot, in the units of the viewBox in overview.html.
const (
	plotLeft, plotRight = 52.0, 720.0
	plotTop, plotBottom = 10.0, 176.0
)

// chart is failures over time as stacked bars, laid out for SVG.
type chart struct {
	Total         int64
	Bars          []bar
	Levels, Times []tick
}

type bar struct {
	X, Y, Width, Height float64
	Tone, Title         string
}

type tick struct {
	At    float64
	Label string
}

func drawFailures(buckets []admin.Bucket, timeLayout string) chart {
	var c chart
	var tallest int64
	for _, b := range buckets {
		sum := b.Dead + b.Retrying + b.Closed
		c.Total, tallest = c.Total+sum, max(tallest, sum)
	}
	const levels, times = 4, 6
	step := roundStep(tallest, levels)
	unit := (plotBottom - plotTop) / float64(step*levels)
	for level := range int64(levels + 1) {
		c.Levels = append(c.Levels, tick{plotBottom - float64(level*step)*unit, humanize.Comma(level * step)})
	}
	slot := (plotRight - plotLeft) / float64(len(buckets))
	for i, b := range buckets {
		x, y := plotLeft+float64(i)*slot, plotBottom
		if every := max(len(buckets)/times, 1); i%every == every/2 {
			c.Times = append(c.Times, tick{x, b.Start.UTC().Format(timeLayout)})
		}
		title := fmt.Sprintf("From %s UTC: %d dead, %d retrying, %d closed", b.Start.UTC().Format(time.DateTime), b.Dead, b.Retrying, b.Closed)
		for _, part := range []share{{"dead", b.Dead}, {"retrying", b.Retrying}, {"closed", b.Closed}} {
			if part.Count > 0 {
				// One failure stays visible beside a million.
				height := max(float64(part.Count)*unit, 1.5)
				y -= height
				c.Bars = append(c.Bars, bar{x + 1, y, slot - 2, height, part.Name, title})
			}
		}
	}
	return c
}

// roundStep is the least of 1, 2, 5, 10, 20 and so on that reaches the top in that many steps.
func roundStep(top, steps int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digit := range []int64{1, 2, 5} {
			if digit*power*steps >= top {
				return digit * power
			}
		}
	}
}

// share is a part of a whole. Its name is also its class in the style sheet.
type share struct {
	Name  string
	Count int64
}

// segment is a share's place in a bar, in percent.
type segment struct {
	share
	X, Width float64
}

func meter(shares ...share) []segment {
	var total, before int64
	for _, s := range shares {
		total += s.Count
	}
	percent := func(n int64) float64 { return 100 * float64(n) / float64(max(total, 1)) }
	segments := make([]segment, len(shares))
	for i, s := range shares {
		segments[i] = segment{s, percent(before), percent(s.Count)}
		before += s.Count
	}
	return segments
}
