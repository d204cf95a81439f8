package idlist

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const separators = "\t,;|"

var (
	// rule and remark are what psql, mysql, sqlcmd and Excel put around a table.
	rule   = regexp.MustCompile(`^[-+|:,;\s]*---[-+|:,;\s]*$`)
	remark = regexp.MustCompile(`^(sep=.|\(\d+ rows?( affected)?\)|\d+ rows? in set.*|COPY \d+)$`)

	wholeNumber = regexp.MustCompile(`^-?\d+$`)
	// mangledNumber is what a spreadsheet makes of a long number, and a data frame of a column of numbers.
	mangledNumber = regexp.MustCompile(`^(\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|\d+\.0)$`)
	quoted        = regexp.MustCompile(`"[^"]*"`)
	// loneHeader tells the name of a table's only column from an id.
	loneHeader = regexp.MustCompile(`^(processed)?(event|message|msg|idempotency|dedup)?(id|key|uuid|guid)s?$`)
)

// table picks the id from each row. It learns from the first row where that is.
type table struct {
	wanted string
	emit   func(id string) error
	// underlined is set if a rule follows the first row, which is then a header for certain.
	underlined bool

	width, column int
	// header is nil if the first row is data.
	header []string
}

func readTable(text *bufio.Reader, head, wanted string, emit func(id string) error) error {
	t := &table{wanted: wanted, emit: emit}
	var first string
	for line := range strings.Lines(head) {
		if line = strings.TrimSpace(line); first != "" {
			t.underlined = rule.MatchString(line)
			break
		} else if !isDecoration(line) {
			first = line
		}
	}
	first = quoted.ReplaceAllString(first, "")
	at := strings.IndexAny(first, separators)
	switch {
	case at < 0:
		return eachLine(text, t.addAlone)
	case first[at] == ',' || first[at] == ';':
		return t.readCSV(text, rune(first[at]))
	default:
		// These formats quote nothing, or not reliably: a column of JSON holds bare quotes.
		separator := first[at : at+1]
		return eachLine(text, func(line string) error { return t.add(strings.Split(line, separator), true) })
	}
}

func (t *table) readCSV(text io.Reader, separator rune) error {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace, rows.ReuseRecord = separator, -1, true, true
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("not CSV: %w", err)
		}
		row[0] = strings.TrimPrefix(row[0], byteOrderMark)
		if err := t.add(row, false); err != nil {
			line, _ := rows.FieldPos(0)
			return atLine(line, err)
		}
	}
}

// addAlone takes a line of a table that began with one column.
func (t *table) addAlone(line string) error {
	bare := strings.TrimSpace(line)
	if t.header == nil && strings.ContainsAny(bare, separators) && strings.ContainsAny(quoted.ReplaceAllString(bare, ""), separators) && !isDecoration(bare) {
		return fmt.Errorf("%.60q has several columns, and the first line has one; remove any title above the header,"+
			" or pass --verbatim if each line is one id", bare)
	}
	return t.add([]string{line}, true)
}

func isDecoration(line string) bool {
	return strings.Trim(line, separators+" ") == "" || (strings.Contains(line, "---") && rule.MatchString(line)) || remark.MatchString(line)
}

func (t *table) add(row []string, mayBeQuoted bool) error {
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	if isDecoration(strings.Join(row, "|")) {
		return nil
	}
	if t.width == 0 {
		if err := t.start(row); err != nil {
			return err
		}
	}
	switch {
	case slices.Equal(row, t.header): // Also where exports were joined.
		return nil
	case len(row) != t.width:
		return fmt.Errorf("expected %d columns, as in the first row, and found %d", t.width, len(row))
	}
	id := row[t.column]
	switch {
	case id == `\N` || strings.EqualFold(id, "null"):
		return errors.New("the id is NULL; leave such rows out of the export")
	case mangledNumber.MatchString(id):
		return fmt.Errorf("%q looks like a number that a spreadsheet has rewritten; export the ids as text, or pass --verbatim", id)
	case strings.HasPrefix(id, "'") || strings.HasPrefix(id, `="`):
		return fmt.Errorf("the quotes in %.60q are hardly part of the id; remove them, or pass --verbatim", id)
	case mayBeQuoted && strings.ContainsAny(id, `"\`):
		inner, opens := strings.CutPrefix(id, `"`)
		inner, closes := strings.CutSuffix(inner, `"`)
		// CSV, JSON and COPY each escape these in their own way.
		if !opens || !closes || strings.ContainsAny(inner, `"\`) {
			return fmt.Errorf("the quotes or backslashes in %.60q may be escapes; export a JSON array, or pass --verbatim", id)
		}
		id = inner
	}
	return t.emit(id)
}

// start finds the id's column, and whether the first row is a header.
func (t *table) start(row []string) error {
	t.width = len(row)
	// A table with a frame has an empty cell at each side.
	framed := 0
	if t.underlined && len(row) > 2 && row[0] == "" && row[len(row)-1] == "" {
		framed = 1
	}
	names := row[framed : len(row)-framed]
	number, notNumber := strconv.Atoi(t.wanted)
	chosen := choose(names, t.wanted)
	isHeader := true
	switch {
	case notNumber == nil && (number < 1 || number > len(names)):
		return fmt.Errorf("there is no column %d among %s", number, preview(names))
	case notNumber == nil || (t.wanted == "" && len(names) == 1):
		chosen = max(number, 1) - 1
		isHeader = t.underlined || loneHeader.MatchString(simplify(names[chosen]))
	case chosen < 0 && t.wanted != "":
		return fmt.Errorf("there is no single column %q among %s", t.wanted, preview(names))
	case chosen < 0:
		return fmt.Errorf("which of the columns %s is the id? Give its name or number with --column,"+
			" or pass --verbatim if each line is one id", preview(names))
	}
	if t.column = chosen + framed; isHeader {
		t.header = slices.Clone(row)
	}
	return nil
}
