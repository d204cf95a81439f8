package idlist

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// readJSON takes a run of values, as in JSON Lines. Each is an id, an object that holds one, or an array of those.
func readJSON(text io.Reader, field string, emit func(id string) error) error {
	decoder := jsontext.NewDecoder(text)
	for number := 1; ; number++ {
		value, err := nextEntry(decoder)
		if err == io.EOF { //nolint:errorlint // Only the bare error is a clean end.
			return nil
		}
		var id string
		if err == nil {
			id, err = idOf(value, field)
		}
		if err == nil {
			err = emit(id)
		}
		if err != nil {
			return fmt.Errorf("JSON entry %d: %w", number, err)
		}
	}
}

// nextEntry steps into and out of outermost arrays, so that none is held whole.
func nextEntry(decoder *jsontext.Decoder) (jsontext.Value, error) {
	for {
		if kind := decoder.PeekKind(); kind != ']' && (kind != '[' || decoder.StackDepth() > 0) {
			return decoder.ReadValue()
		}
		if _, err := decoder.ReadToken(); err != nil {
			return nil, err
		}
	}
}

func idOf(value jsontext.Value, field string) (id string, err error) {
	if value.Kind() == '{' {
		var fields map[string]jsontext.Value
		if err := json.Unmarshal(value, &fields); err != nil {
			return "", err
		}
		names := slices.Sorted(maps.Keys(fields))
		chosen := choose(names, field)
		if field == "" && len(names) == 1 {
			chosen = 0
		}
		if chosen < 0 {
			return "", fmt.Errorf("which of the fields %s is the id? Name it with --column", preview(names))
		}
		value = fields[names[chosen]]
	}
	switch {
	case value.Kind() == '"':
		err = json.Unmarshal(value, &id)
		return id, err
	case wholeNumber.Match(value):
		return string(value), nil
	}
	return "", errors.New("the id is neither a string nor a whole number")
}
