// Package idlist reads event ids from the files that databases and spreadsheets export.
// An id that is misread lets its event be applied twice, so whatever is ambiguous is an error.
package idlist

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/onceward/worker"
)

// Options may be left zero.
type Options struct {
	// Column is the name of the column or JSON field that holds the id, or the column's number from 1.
	Column string
	// Verbatim takes each line that is not empty as an id.
	Verbatim bool
}

const (
	maxRowBytes = 32 << 20
	// headBytes is how much is looked at to tell the format.
	headBytes = 64 << 10
)

var (
	errStopped    = errors.New("the caller wants no more ids")
	errRowTooLong = fmt.Errorf("a row is longer than %d MiB, or a quote is never closed", maxRowBytes>>20)
	// A GUID in braces is not JSON.
	startsAsJSON = regexp.MustCompile(`^\s*(\[|\{\s*")`)
)

// Read yields the ids in their order, in constant memory. An error is the last thing that it yields.
func Read(input io.Reader, options Options) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		limited := &rowLimit{}
		emit := func(id string) error {
			if err := check(id); err != nil {
				return err
			}
			// The clone lets go of the row, which may be far larger.
			if limited.used = 0; !yield(strings.Clone(id), nil) {
				return errStopped
			}
			return nil
		}
		var err error
		if limited.source, err = asText(input); err == nil {
			err = read(bufio.NewReaderSize(limited, headBytes), options, emit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield("", err)
		}
	}
}

func read(text *bufio.Reader, options Options, emit func(id string) error) error {
	head, err := text.Peek(headBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("the input is a spreadsheet or a zip archive; save it as CSV, or unpack it")
	case bytes.IndexByte(head, 0) >= 0:
		return errors.New("the input is not text, or is UTF-16 with no byte order mark; export it as UTF-8")
	case options.Verbatim:
		return eachLine(text, emit)
	case startsAsJSON.Match(head):
		return readJSON(text, options.Column, emit)
	default:
		return readTable(text, string(head), options.Column, emit)
	}
}

// asText undoes gzip, and UTF-16 as PowerShell writes it.
func asText(input io.Reader) (io.Reader, error) {
	raw := bufio.NewReader(input)
	magic, err := raw.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if input = raw; string(magic) == "\x1f\x8b" {
		if input, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(input, encoding.BOMOverride(transform.Nop)), nil
}

// rowLimit fails once too much was read without an id.
type rowLimit struct {
	source io.Reader
	used   int
}

func (l *rowLimit) Read(p []byte) (int, error) {
	if l.used > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := l.source.Read(p)
	l.used += n
	return n, err
}

// eachLine passes on every line that is not empty, and adds its number to an error.
func eachLine(text *bufio.Reader, use func(line string) error) error {
	for number := 1; ; number++ {
		line, readErr := text.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return atLine(number, readErr)
		}
		if line = strings.TrimRight(strings.TrimPrefix(line, byteOrderMark), "\r\n"); line != "" {
			if err := use(line); err != nil {
				return atLine(number, err)
			}
		}
		if readErr != nil {
			return nil
		}
	}
}

// Files that were joined with cat have one at each joint.
const byteOrderMark = "\uFEFF"

func atLine(number int, err error) error { return fmt.Errorf("line %d: %w", number, err) }

func check(id string) error {
	switch {
	case id == "":
		return errors.New("the id is empty")
	case strings.ContainsRune(id, '\r'):
		return errors.New("an id holds a carriage return; end each line with LF or CRLF")
	case len(id) > worker.MaxIDBytes:
		return fmt.Errorf("%.40q has %d bytes, and an id at most %d", id, len(id), worker.MaxIDBytes)
	case strings.ContainsRune(id, utf8.RuneError):
		return fmt.Errorf("%.40q is not UTF-8; export it as that", id)
	case strings.ContainsRune(id, 0):
		return fmt.Errorf("%.40q holds a NUL", id)
	}
	return nil
}

// simplify makes event_id, eventId and "Event ID" one name.
func simplify(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// usualNames mean the event's id. A plain "id" beside other columns is as often the row's own number.
var usualNames = []string{"eventid", "messageid"}

// choose finds the wanted name or, if none is wanted, the only usual one. It returns -1 if there is none.
func choose(names []string, wanted string) int {
	if exact := slices.Index(names, wanted); exact >= 0 && wanted != "" {
		return exact
	}
	found := -1
	for i, name := range names {
		if name = simplify(name); name != "" && (name == simplify(wanted) || (wanted == "" && slices.Contains(usualNames, name))) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

func preview(names []string) string { return fmt.Sprintf("%.30q", names[:min(len(names), 12)]) }
