package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/onceward/internal/plaintext"
)

const (
	barCells = 20
	// barColumns keeps the bar to one line of a narrow terminal: a line that wraps cannot be drawn over.
	barColumns = 79
	// A terminal gets a bar that is drawn over, and a log a line now and then.
	redrawEvery, logEvery = 100 * time.Millisecond, 10 * time.Second
	eraseLine             = "\r\x1b[K"
)

// progress tells on standard error how far a long action has come.
type progress struct {
	out        io.Writer
	onTerminal bool
	next       time.Time
}

func (a *app) newProgress() *progress {
	p := &progress{out: a.stderr, onTerminal: isTerminal(a.stderr)}
	if !p.onTerminal {
		p.next = time.Now().Add(logEvery)
	}
	return p
}

func (p *progress) show(done, total int64, note string) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	line := fmt.Sprintf("%d of %d %s", done, total, note)
	if !p.onTerminal {
		p.next = now.Add(logEvery)
		fmt.Fprintln(p.out, line)
		return
	}
	p.next = now.Add(redrawEvery)
	filled := int(barCells * min(done, total) / max(total, 1))
	fmt.Fprint(p.out, eraseLine, plaintext.Shorten("["+strings.Repeat("#", filled)+strings.Repeat(".", barCells-filled)+"] "+line, barColumns))
}

func (p *progress) clear() {
	if p.onTerminal {
		fmt.Fprint(p.out, eraseLine)
	}
}
