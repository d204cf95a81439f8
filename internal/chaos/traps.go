package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/onceward/internal/chaos/accounts"
	"example.com/onceward/internal/chaos/pgproxy"
	"example.com/onceward/internal/chaos/script"
)

// moment is a point in a worker's talk with Postgres, just before the server hears of it.
type moment int

const (
	noMoment           moment = iota
	booking                   // a batch has claimed its ids and writes the books
	committing                // a batch that has written the books commits
	deletingFromOutbox        // the relay deletes business records that Kafka has confirmed
	committingDelete          // the relay commits that
)

// trap waits for any worker to reach a moment.
type trap struct {
	at      moment
	verdict pgproxy.Verdict
	// strike, if set, acts on the worker while its statement is held back. The worker stays claimed.
	strike func(*member)
	sprung chan *member
}

// judgeFor follows one connection of a worker, and springs traps.
func (f *fleet) judgeFor(m *member) pgproxy.Judge {
	var booked, relaying, deleted bool
	namesOutput := func(argument []byte) bool { return string(argument) == script.OutputTopic }
	return func(statement pgproxy.Statement) pgproxy.Verdict {
		at := noMoment
		switch sql := statement.SQL; {
		case strings.HasPrefix(sql, "BEGIN"):
			booked, relaying, deleted = false, false, false
		case sql == accounts.BookSQL:
			at, booked = booking, true
		case booked && strings.EqualFold(sql, "commit"):
			at = committing
		case relaying && strings.Contains(sql, "DELETE FROM onceward_outbox"):
			at, deleted = deletingFromOutbox, true
		case deleted && strings.EqualFold(sql, "commit"):
			at = committingDelete
		case strings.Contains(sql, "FROM onceward_outbox") && slices.ContainsFunc(statement.Arguments, namesOutput):
			relaying = true
		}
		if at == noMoment {
			return pgproxy.Pass
		}
		t := f.takeTrap(func(t *trap) bool { return t.at == at && (t.strike == nil || m.tryClaim()) })
		if t == nil {
			return pgproxy.Pass
		}
		if t.strike != nil {
			t.strike(m)
		}
		t.sprung <- m
		return t.verdict
	}
}

// takeTrap removes the first trap that matches, or returns nil.
func (f *fleet) takeTrap(matches func(*trap) bool) *trap {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.traps, matches)
	if i < 0 {
		return nil
	}
	t := f.traps[i]
	f.traps = slices.Delete(f.traps, i, i+1)
	return t
}

// ambush sets a trap and returns the worker that sprang it, or errMissed if none came by.
func (f *fleet) ambush(ctx context.Context, t *trap) (*member, error) {
	t.sprung = make(chan *member, 1)
	f.mu.Lock()
	f.traps = append(f.traps, t)
	f.mu.Unlock()
	select {
	case m := <-t.sprung:
		return m, nil
	case <-ctx.Done():
	case <-time.After(2 * time.Second):
	}
	if f.takeTrap(func(other *trap) bool { return other == t }) == nil {
		return <-t.sprung, nil
	}
	return nil, errMissed
}
