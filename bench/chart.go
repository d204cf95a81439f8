package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws a bar for each median throughput, with a line for its range.
func (rs *results) chart(table []workload) string {
	const left, span, barHeight, gap = 250.0, 440.0, 15, 9
	var top float64
	for _, w := range table {
		for _, c := range w.contestants {
			if found := rs.of(w.name, c.name); w.metric == throughput && len(found) > 0 {
				top = max(top, found.highest(score))
			}
		}
	}
	x := func(rate float64) float64 { return left + span*rate/top }

	var body strings.Builder
	y := 40
	for _, w := range table {
		first := y
		for _, c := range w.contestants {
			found := rs.of(w.name, c.name)
			if w.metric != throughput || len(found) == 0 {
				continue
			}
			colour := "#a0a7b0"
			if c.verify != nil {
				colour = "#1f6feb"
			}
			fmt.Fprintf(&body, `<rect x="%g" y="%d" width="%.1f" height="%d" fill="%s"/>`, left, y, x(found.median(score))-left, barHeight-2, colour)
			fmt.Fprintf(&body, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, x(found.lowest(score)), y+barHeight/2, x(found.highest(score)))
			fmt.Fprintf(&body, `<text x="%.1f" y="%d">%s %s</text>`+"\n", x(found.highest(score))+6, y+11, html.EscapeString(c.name), commas(found.median(score)))
			y += barHeight
		}
		if y > first {
			fmt.Fprintf(&body, `<text x="%g" y="%d" text-anchor="end">%s</text>`+"\n", left-8, first+11, html.EscapeString(w.title))
			y += gap
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="840" height="%d" viewBox="0 0 840 %[1]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%g" y="24" font-weight="bold">Events a second: median and range. Onceward is blue.</text>
%s</svg>
`, y, left, body.String())
}
