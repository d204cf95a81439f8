package settlement

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// field is a member of the event's JSON object that the domain reads.
type field int

const (
	fieldEventID field = iota
	fieldType
	fieldOrderID
	fieldPaymentID
	fieldMerchantID
	fieldAmount
	fieldCurrency
	fieldVersion
	fieldOccurredAt
	fieldPayoutID
	fieldCount
)

// spellings lists each field's name, then its camelCase name.
var spellings = [fieldCount][2]string{
	fieldEventID:    {"event_id", "eventId"},
	fieldType:       {"type", "type"},
	fieldOrderID:    {"order_id", "orderId"},
	fieldPaymentID:  {"payment_id", "paymentId"},
	fieldMerchantID: {"merchant_id", "merchantId"},
	fieldAmount:     {"amount", "amount"},
	fieldCurrency:   {"currency", "currency"},
	fieldVersion:    {"version", "version"},
	fieldOccurredAt: {"occurred_at", "occurredAt"},
	fieldPayoutID:   {"payout_id", "payoutId"},
}

func (f field) String() string { return spellings[f][0] }

func fieldNamed(name []byte) (field, bool) {
	for f := range fieldCount {
		if string(name) == spellings[f][0] || string(name) == spellings[f][1] {
			return f, true
		}
	}
	return 0, false
}

// member is a field's value. text is a string's content or a number as written, and empty for other kinds.
type member struct {
	kind jsontext.Kind
	text string
}

func (m member) isSet() bool { return m.kind != jsontext.KindInvalid && m.kind != jsontext.KindNull }

// document holds the known fields of one well-formed JSON object, not yet judged.
type document [fieldCount]member

// scanner is what reading a document needs and can reuse.
type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	// texts holds the members' texts end to end, so that one allocation serves them all.
	texts []byte
}

var (
	scanners      = sync.Pool{New: func() any { return new(scanner) }}
	byteOrderMark = []byte("\uFEFF")
)

// read fills the document from one JSON object. Invalid UTF-8 and repeated names are refused at any depth:
// two readers could take them for different events.
func (d *document) read(value []byte) error {
	if len(value) == 0 {
		return errors.New("the record has no value")
	}
	s := scanners.Get().(*scanner) //nolint:errcheck // The pool holds nothing else.
	defer scanners.Put(s)
	// The decoder reads a bytes.Buffer in place, and leaves its bytes alone.
	s.input, s.texts = *bytes.NewBuffer(bytes.TrimPrefix(value, byteOrderMark)), s.texts[:0]
	s.decoder.Reset(&s.input)
	if err := s.scan(d); err != nil {
		return explain(err)
	}
	return nil
}

func (s *scanner) scan(d *document) error {
	if token, err := s.decoder.ReadToken(); err != nil {
		return err
	} else if token.Kind() != jsontext.KindBeginObject {
		return errors.New("the value is not a JSON object")
	}
	var spans [fieldCount]struct{ start, end int }
	for s.decoder.PeekKind() != jsontext.KindEndObject {
		start := len(s.texts)
		if _, err := s.appendNext(); err != nil {
			return err
		}
		f, known := fieldNamed(s.texts[start:])
		s.texts = s.texts[:start]
		if !known {
			if err := s.decoder.SkipValue(); err != nil {
				return err
			}
			continue
		}
		if d[f].kind != jsontext.KindInvalid {
			return fmt.Errorf("field %q appears twice", f)
		}
		kind, err := s.appendNext()
		if err != nil {
			return err
		}
		d[f].kind, spans[f].start, spans[f].end = kind, start, len(s.texts)
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	if rest := s.decoder.UnreadBuffer(); len(bytes.TrimLeft(rest, " \t\r\n")) > 0 {
		return errors.New("more follows the JSON object")
	}
	texts := string(s.texts)
	for f, span := range spans {
		d[f].text = texts[span.start:span.end]
	}
	return nil
}

// appendNext reads a name or a value, and adds its text to texts.
func (s *scanner) appendNext() (jsontext.Kind, error) {
	value, err := s.decoder.ReadValue()
	if err != nil {
		return jsontext.KindInvalid, err
	}
	kind := value.Kind()
	switch {
	case kind == jsontext.KindNumber:
		s.texts = append(s.texts, value...)
	case kind == jsontext.KindString && bytes.IndexByte(value, '\\') < 0:
		s.texts = append(s.texts, value[1:len(value)-1]...)
	case kind == jsontext.KindString:
		s.texts, err = jsontext.AppendUnquote(s.texts, value)
	}
	return kind, err
}

// explain words the decoder's errors, whose own text can hold a path as long as the payload.
func explain(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case !isSyntax:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("field %.40q appears twice", syntax.JSONPointer.LastToken())
	case syntax.JSONPointer != "":
		return fmt.Errorf("invalid JSON at byte %d, in field %.40q: %w", syntax.ByteOffset, syntax.JSONPointer.LastToken(), syntax.Err)
	}
	return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
}
