package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/store"
)

// Class is the kind of failure that operators see, in the error-class header and on dead letters.
type Class string

// The classes of failure.
const (
	ClassTransient Class = "transient"
	ClassPermanent Class = "permanent"
	ClassBug       Class = "bug"
	ClassConflict  Class = "conflict"
)

type failureKind int

const (
	kindTransient failureKind = iota
	kindContended
	kindNotYet
	kindUnavailable
	kindPermanent
	kindBug
	kindConflict
	kindIgnore
	// kindOutage is never an event's own: the whole batch waits.
	kindOutage
)

func (k failureKind) class() Class {
	switch k {
	case kindPermanent:
		return ClassPermanent
	case kindBug:
		return ClassBug
	case kindConflict:
		return ClassConflict
	default:
		return ClassTransient
	}
}

// Errors and stacks are cut to these sizes, so that a failure always fits a row and a header.
const (
	maxErrorBytes = 2048
	maxStackBytes = 8192
)

// failure is an error as it is stored.
type failure struct {
	kind                   failureKind
	errorType, text, stack string
	delay                  time.Duration
	// inDecoder: the decoder hung or killed the process, so it must not be run again.
	inDecoder bool
}

func newFailure(kind failureKind, errorType, text string) *failure {
	return &failure{kind: kind, errorType: errorType, text: store.Text(text, maxErrorBytes)}
}

func failureOf(err error) *failure {
	// Sprint survives an Error method that panics, as one on a nil pointer does.
	f := newFailure(classify(err), typeOf(err), fmt.Sprint(err))
	if marked, ok := errors.AsType[*markedError](err); ok {
		f.delay = marked.delay
	}
	if panicked, ok := errors.AsType[*panicError](err); ok {
		f.stack = store.Text(panicked.stack, maxStackBytes)
	}
	return f
}

// decodeFailureOf differs in its default: what does not decode now will not decode later.
func decodeFailureOf(err error) *failure {
	f := failureOf(err)
	_, marked := errors.AsType[*markedError](err)
	switch {
	case f.kind == kindOutage:
		f.kind = kindUnavailable
	case f.kind == kindTransient && !marked && !isTimeout(err):
		f.kind, f.errorType = kindPermanent, "undecodable"
	}
	return f
}

// classify reads a handler's error. What Postgres says of itself outranks the handler's opinion.
func classify(err error) failureKind {
	if _, ok := errors.AsType[*panicError](err); ok {
		return kindBug
	}
	state := sqlState(err)
	switch {
	case isOutageState(state), isStalePlan(err):
		return kindOutage
	case state == "40001" || state == "40P01":
		return kindContended
	}
	if marked, ok := errors.AsType[*markedError](err); ok {
		return marked.kind
	}
	switch {
	case errors.Is(err, Ignore):
		return kindIgnore
	case store.RefusesValues(err):
		return kindPermanent
	}
	return kindTransient
}

func isOutageState(state string) bool {
	switch state {
	case "25006", // read-only
		"25P03", "25P04", // ended for taking too long
		"3D000", "3F000", "42P01", "42703", "42883", "42704", // a missing database, schema, table, column, function or type
		"42501",          // a missing grant
		"26000", "42P05": // a pooler that lost a prepared statement
		return true
	}
	// Connections, authorization, resources such as disk space, shutdown, and I/O.
	for _, class := range []string{"08", "28", "53", "57P", "58"} {
		if strings.HasPrefix(state, class) {
			return true
		}
	}
	return false
}

// isStalePlan reports a prepared statement whose result a migration has changed. pgx prepares it anew next time.
func isStalePlan(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == "0A000" && pgErr.Routine == "RevalidateCachedQuery"
}

const (
	stateLockTimeout = "55P03"
	stateCanceled    = "57014"
	stateDeadlock    = "40P01"
	stateNotUnique   = "23505"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func isTimeout(err error) bool {
	state := sqlState(err)
	return errors.Is(err, context.DeadlineExceeded) || state == stateLockTimeout || state == stateCanceled
}

// typeOf names an error's kind without any of its text.
func typeOf(err error) string {
	if _, ok := errors.AsType[*panicError](err); ok {
		return "panic"
	}
	if state := sqlState(err); state != "" {
		return "SQLSTATE " + state
	}
	if isTimeout(err) {
		return "timeout"
	}
	if marked, ok := errors.AsType[*markedError](err); ok && marked.kind == kindNotYet {
		return "not yet"
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	name := fmt.Sprintf("%T", err)
	if strings.HasPrefix(name, "*errors.") || strings.HasPrefix(name, "*fmt.") {
		return "error"
	}
	return store.Text(name, 200)
}

type panicError struct{ value, stack string }

func (e *panicError) Error() string { return "panic: " + e.value }

// recovered runs the domain's code and turns a panic into an error.
func recovered(code func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value: fmt.Sprint(value), stack: string(debug.Stack())}
		}
	}()
	return code()
}
