package identity

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/onceward/worker"
)

// JSON makes a Domain.Decode for JSON payloads. It reads the envelope, unmarshals the payload and calls
// check, which may be nil. check refuses what the handler must not see, and may set the event's other
// fields or tidy its payload. Unless check sets Content, it is the type, the subject and [Content] of the payload.
func JSON[T any](source Source, check func(*worker.Event[T]) error) func(context.Context, *worker.Record) (worker.Event[T], error) {
	return func(_ context.Context, record *worker.Record) (worker.Event[T], error) {
		envelope, err := source(record)
		event := worker.Event[T]{ID: envelope.ID, Type: envelope.Type, AggregateID: envelope.Subject, Time: envelope.Time, Record: record}
		if err == nil && (len(envelope.Data) > 0 || !envelope.dataOptional) {
			err = Unmarshal(envelope.Data, &event.Payload)
		}
		if err == nil && check != nil {
			err = check(&event)
		}
		if err != nil || event.Content != nil {
			return event, err
		}
		payload, err := Content(event.Payload)
		event.Content = worker.Fields(event.Type, envelope.Subject, string(payload))
		return event, err
	}
}

var byteOrderMark = []byte("\uFEFF")

// Unmarshal reads one JSON value. It passes over a byte order mark and unknown fields, and matches names exactly.
// It refuses null, and at any depth invalid UTF-8 and repeated names, which two readers could read differently.
func Unmarshal[T any](value []byte, into *T) error {
	value = bytes.TrimPrefix(value, byteOrderMark)
	if len(value) == 0 {
		return errors.New("the record has no value")
	}
	if err := json.Unmarshal(value, into); err != nil {
		return explain(err)
	}
	if jsontext.Value(value).Kind() == jsontext.KindNull {
		return errors.New("the value is null")
	}
	return nil
}

// explain leaves out the library's own wording, which is meant to vary and names Go's types first.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("field %.80q appears twice", pathOf(syntax.JSONPointer))
		}
		return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	misfit, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case misfit.JSONPointer == "" && misfit.Err == nil && misfit.JSONKind != jsontext.KindBeginObject:
		return errors.New("the value is not a JSON object")
	case misfit.Err == nil:
		return fmt.Errorf("field %.80q does not fit %v", pathOf(misfit.JSONPointer), misfit.GoType)
	}
	return fmt.Errorf("field %.80q does not fit %v: %w", pathOf(misfit.JSONPointer), misfit.GoType, misfit.Err)
}

func pathOf(pointer jsontext.Pointer) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(pointer), "/"), "/", ".")
}

var contentOptions = json.JoinOptions(
	json.OmitZeroStructFields(true),
	json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, t time.Time) error {
		return out.WriteToken(jsontext.String(t.UTC().Format(time.RFC3339Nano)))
	})),
)

// Content makes an Event.Content from a decoded payload: its JSON with names sorted, times in UTC and zero
// fields left out. Spacing, escapes, the order of fields and fields that T lacks make no difference to it.
// Adding a field that producers already send does, so raise Spec.ContentVersion then.
func Content[T any](payload T) ([]byte, error) {
	encoded, err := json.Marshal(payload, contentOptions)
	if err != nil {
		return nil, fmt.Errorf("making the event's content: %w", err)
	}
	// Not Canonicalize: it rounds numbers to float64, which would make two large amounts the same.
	content := jsontext.Value(encoded)
	err = content.Format(jsontext.ReorderRawObjects(true))
	return content, err
}

// textAt returns the string or integer at a path in a JSON object.
func textAt(value []byte, path []string) (string, error) {
	name := strings.Join(path, ".")
	found := jsontext.Value(value)
	for depth, step := range path {
		var object map[string]jsontext.Value
		if err := Unmarshal(found, &object); err != nil && depth == 0 {
			return "", err
		}
		// Further down, whatever is not an object has no fields.
		found = object[step]
	}
	switch kind := found.Kind(); {
	case kind == jsontext.KindInvalid, kind == jsontext.KindNull, string(found) == `""`:
		return "", fmt.Errorf("field %q is missing or empty", name)
	case kind == jsontext.KindString:
		text, err := jsontext.AppendUnquote(nil, found)
		return string(text), err
	case kind == jsontext.KindNumber && !bytes.ContainsAny(found, ".eE"):
		return string(found), nil
	}
	return "", fmt.Errorf("field %q is not a string or an integer", name)
}
