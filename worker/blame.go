package worker

import (
	"errors"
	"regexp"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/store"
)

// Blame names this event as the cause of an error that a batch handler returns. The handler's writes
// are still undone, but the engine need not split it to find the event.
func (e *Event[T]) Blame(err error) error {
	if err == nil {
		return nil
	}
	return &blamedError{err, e.item}
}

type blamedError struct {
	error
	culprit *item
}

func (e *blamedError) Unwrap() error { return e.error }

// copyLine is the outermost context of an error in COPY. A server that speaks another language does not match.
var copyLine = regexp.MustCompile(`(?:\A|\n)COPY [^,\n]+, line (\d+)(?:, column [^\n]+)?\z`)

// RefusedRow is the index of the row whose values made a COPY fail, if Postgres says so.
func RefusedRow(err error) (index int, known bool) {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !store.RefusesValues(err) {
		return 0, false
	}
	match := copyLine.FindStringSubmatch(refusal.Where)
	if match == nil {
		return 0, false
	}
	line, err := strconv.Atoi(match[1])
	return line - 1, err == nil && line > 0
}
