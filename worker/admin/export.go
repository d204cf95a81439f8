package admin

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/store"
)

// Format is a way to write an export.
type Format string

// The formats.
const (
	FormatJSON Format = "json" // a Record on each line, from which every byte can be had again
	FormatCSV  Format = "csv"  // for spreadsheets: no headers, and control characters spelt out
)

var exportColumns = []string{
	"id", "state", "event_id", "event_type", "aggregate_id", "amount", "currency", "topic", "partition", "offset", "key",
	"class", "cause", "error_type", "error", "attempts", "failed_at", "edited", "payload_encoding", "payload",
}

// Export writes the letters that match, with their payloads, in constant memory. It returns how many it wrote.
func (a *Admin) Export(ctx context.Context, w io.Writer, filter Filter, format Format) (n int64, err error) {
	out := bufio.NewWriterSize(w, 64<<10)
	sheet := csv.NewWriter(out) // It shares out's buffer, and so its first error.
	var write func(Record) error
	switch format {
	case FormatJSON:
		write = func(r Record) error {
			encoded, err := json.Marshal(r)
			if err == nil {
				_, err = fmt.Fprintln(out, plaintext.JSON(encoded))
			}
			return err
		}
	case FormatCSV:
		write = func(r Record) error { return sheet.Write(r.cells()) }
		_ = sheet.Write(exportColumns) // It fits the buffer.
	default:
		return 0, InputError("the format must be json or csv")
	}
	err = a.eachPage(ctx, filter, func(group layout, rows []store.ListLettersRow) error {
		for len(rows) > 0 {
			count := fitting(rows, len(rows), func(row store.ListLettersRow) int32 { return row.Size })
			records, err := a.records(ctx, mapped(rows[:count], group.letterOf))
			if err != nil {
				return err
			}
			for _, record := range records {
				if err := write(record); err != nil {
					return err
				}
				n++
			}
			rows = rows[count:]
		}
		return nil
	})
	if err != nil {
		return n, err
	}
	return n, out.Flush()
}

// records leaves out a letter whose row has gone since it was listed.
func (a *Admin) records(ctx context.Context, letters []Letter) (records []Record, err error) {
	byID := make(map[uuid.UUID]*store.LoadRecordsRow, len(letters))
	err = a.inTx(ctx, func(q *store.Queries) error {
		rows, err := q.LoadRecords(ctx, mapped(letters, letterID))
		for i := range rows {
			byID[rows[i].ID] = &rows[i]
		}
		return err
	})
	for _, letter := range letters {
		if row := byID[letter.ID]; row != nil {
			records = append(records, recordOf(letter, *row))
		}
	}
	return records, err
}

func (r Record) cells() []string {
	key, payload, encoding := "", r.Payload().String(), "text"
	if r.RawKey != nil {
		key = r.RawKey.String()
	}
	if r.Payload() == nil {
		payload, encoding = "", "null"
	} else if !r.Payload().IsText() {
		encoding = "hex"
	}
	return []string{
		r.ID.String(), string(r.State), cell(r.EventID), cell(r.EventType), cell(r.AggregateID), digitsOf(&r.Amount), cell(r.Currency),
		cell(r.Topic), fmt.Sprint(r.Partition), digitsOf(&r.Offset), cell(key), r.Class, r.Cause, cell(r.ErrorType), cell(r.Error),
		fmt.Sprint(r.Attempts), r.FailedAt.Format(time.RFC3339), strconv.FormatBool(r.Edited), encoding, cell(payload),
	}
}

// cell keeps untrusted text from being run as a formula by a spreadsheet, or acted on by a terminal.
func cell(text string) string {
	text = plaintext.Line(text)
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsRune("=+-@＝＋－＠", []rune(start[:min(len(start), 4)])[0]) {
		return "'" + text
	}
	return text
}
