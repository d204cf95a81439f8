package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"example.com/onceward/worker/admin"
)

const (
	// maxShown is how many bytes of a payload a page shows.
	maxShown = 64 << 10
	// maxEdited is the largest payload that the editor takes.
	maxEdited = 1 << 20
	// maxIndented bounds the JSON that is laid out: indentation grows with the square of its depth.
	maxIndented = 4 << 10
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
		shown.Text, _ = layOut(start)
	default:
		shown.Format, shown.Text = "binary", hex.Dump(start)
	}
	return shown
}

// layOut gives each field of JSON a line. It changes only white space, so repeated fields and large numbers show as they are.
func layOut(value []byte) (text string, laidOut bool) {
	var indented bytes.Buffer
	if len(value) > maxIndented || json.Indent(&indented, value, "", "  ") != nil || indented.Len() > maxShown {
		return string(value), false
	}
	return indented.String(), true
}

// diffLine is one line of a difference. Kind is "insert", "delete", "equal" or, between hunks, "gap".
// Its text is Start + Changed + End.
type diffLine struct{ Kind, Start, Changed, End string }

// diffPayloads compares the whole of both values, however large: an approver must see every change.
func diffPayloads(before, after admin.Bytes) ([]diffLine, error) {
	old, edited := inOneForm(before, after)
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

// inOneForm writes both values the same way, or every line would differ.
func inOneForm(before, after admin.Bytes) (string, string) {
	if len(before) > 0 && !before.IsText() || len(after) > 0 && !after.IsText() {
		return hex.Dump(before), hex.Dump(after)
	}
	old, oldLaidOut := layOut(before)
	edited, editedLaidOut := layOut(after)
	if !oldLaidOut || !editedLaidOut {
		old, edited = string(before), string(after)
	}
	return old + "\n", edited + "\n"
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
