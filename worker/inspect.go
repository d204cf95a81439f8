package worker

import (
	"context"
	"errors"
)

// Inspect runs the decoder on one record, under the engine's rules and timeout, and does nothing else.
// An event that would be ignored is no error. The id may be known beside an error; it is empty unless it is valid.
func Inspect(ctx context.Context, config Config, service Service, record Record) (eventID string, err error) {
	e, it := &Engine{config: config, service: service}, &item{record: record}
	if _, err := e.decodeAll(ctx, []*item{it}); err != nil {
		return "", err
	}
	if checkName("", it.facts.id, true) == nil {
		eventID = it.facts.id
	}
	if f := it.decodeFailure; f != nil && f.kind != kindIgnore {
		return eventID, errors.New(f.text)
	}
	return eventID, nil
}
