package admin

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"time"
	"unicode/utf8"

	"example.com/onceward/store"
)

// Bytes are a record's key or value, or part of a header. Nil is Kafka's null.
type Bytes []byte

// IsText reports whether the bytes are UTF-8 with no NUL. Text may still hold control characters.
func (b Bytes) IsText() bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

// String is the text, or hex if the bytes are not text.
func (b Bytes) String() string {
	switch {
	case b == nil:
		return "(null)"
	case b.IsText():
		return string(b)
	default:
		return hex.EncodeToString(b)
	}
}

type spelledBytes struct {
	Text *string `json:"text,omitempty"`
	Hex  *string `json:"hex,omitempty"`
}

// MarshalJSON writes null, {"text":…} or {"hex":…}, from which the exact bytes can be had again.
func (b Bytes) MarshalJSON() ([]byte, error) {
	switch {
	case b == nil:
		return []byte("null"), nil
	case b.IsText():
		return json.Marshal(spelledBytes{Text: new(b.String())})
	default:
		return json.Marshal(spelledBytes{Hex: new(b.String())})
	}
}

// UnmarshalJSON undoes MarshalJSON.
func (b *Bytes) UnmarshalJSON(encoded []byte) error {
	var spelled spelledBytes
	err := json.Unmarshal(encoded, &spelled)
	switch {
	case spelled.Text != nil:
		*b = append(Bytes{}, *spelled.Text...)
	case spelled.Hex != nil:
		*b, err = hex.DecodeString(*spelled.Hex)
	default:
		*b = nil
	}
	return err
}

// Header is a record's header.
type Header struct {
	Key   Bytes `json:"key"`
	Value Bytes `json:"value"`
}

// Record is a letter with its bytes.
type Record struct {
	Letter
	Timestamp time.Time `json:"timestamp"`
	RawKey    Bytes     `json:"raw_key"`
	Headers   []Header  `json:"headers"`
	// Value is the original. EditedValue runs in its place, unless it is nil.
	Value       Bytes `json:"value"`
	EditedValue Bytes `json:"edited_value"`
}

// Payload is what a replay would run.
func (r Record) Payload() Bytes {
	if r.EditedValue != nil {
		return r.EditedValue
	}
	return r.Value
}

func recordOf(letter Letter, row store.LoadRecordsRow) Record {
	// A producer may stamp any number, and JSON has no time past the year 9999.
	const lastMilli = 253402300799999
	return Record{
		Letter: letter, Timestamp: time.UnixMilli(min(max(row.TimestampMs, 0), lastMilli)).UTC(),
		RawKey: row.Key, Value: row.Value, EditedValue: row.EditedValue,
		Headers: mapped(store.JoinHeaders(row.HeaderKeys, row.HeaderValues), func(h store.Header) Header {
			return Header{append(Bytes{}, h.Key...), h.Value}
		}),
	}
}
