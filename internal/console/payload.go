package console

import (
	"encoding/hex"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

const (
	// maxShown is how many bytes of a payload a page shows.
	maxShown = 64 << 10
	// maxEdited is the largest payload that the editor takes.
	maxEdited = 1 << 20
)

// payload is a record's value, made ready to read.
type payload struct {
	Text, Format string
	Size         int
	Cut          bool
}

func showPayload(value admin.Bytes) payload {
	shown := payload{Size: len(value), Cut: len(value) > maxShown}
	start := value[:min(len(value), maxShown)]
	switch {
	case value == nil:
		shown.Format = "null"
	case value.IsText():
		shown.Format = "text"
		shown.Text, _ = plaintext.LayOut(start)
	default:
		shown.Format, shown.Text = "binary", hex.Dump(start)
	}
	return shown
}

// diffLine is one line of a difference. Kind is "insert", "delete", "equal" or, between hunks, "gap".
// Its text is Start + Changed + End.
type diffLine struct{ Kind, Start, Changed, End string }

func diffPayloads(before, after admin.Bytes) ([]diffLine, error) {
	old, edited := plaintext.ForDiff(before, after)
	const linesAround = 12
	diff, err := udiff.ToUnifiedDiff("", "", old, udiff.Lines(old, edited), linesAround)
	var lines []diffLine
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, diffLine{Kind: "gap", Start: "⋯"})
		}
		for _, line := range hunk.Lines {
			lines = append(lines, diffLine{Kind: line.Kind.String(), Start: strings.TrimSuffix(line.Content, "\n")})
			if n := len(lines); line.Kind == udiff.Insert && n > 1 && lines[n-2].Kind == "delete" {
				markChange(&lines[n-2], &lines[n-1])
			}
		}
	}
	return lines, err
}

// markChange picks out the stretch in which a line and its replacement differ. Most payloads are one long line.
func markChange(removed, added *diffLine) {
	a, b := []rune(removed.Start), []rune(added.Start)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	for line, text := range map[*diffLine][]rune{removed: a, added: b} {
		line.Start, line.Changed, line.End = string(text[:start]), string(text[start:len(text)-end]), string(text[len(text)-end:])
	}
}
