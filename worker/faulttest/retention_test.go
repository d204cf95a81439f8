package faulttest

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

// timed reads an event's time from its amount, as hours from now. Zero is no time.
func timed() worker.Domain[event] {
	now := time.Now()
	return withDecoder(func(e *decoded) {
		if e.Amount != 0 {
			e.Time = now.Add(time.Duration(e.Amount) * time.Hour)
		}
	})
}

func TestPrunedIDsAreNeverAppliedAgain(t *testing.T) {
	t.Parallel()
	const many = 4500 // More than two pages of ids.
	r := rig.New(t, timed(), rig.Partitions(2))
	old := make([]event, many)
	for i := range old {
		old[i] = event{ID: fmt.Sprint("old", i), Key: fmt.Sprint("k", i), Amount: -48}
	}
	recent, timeless := event{ID: "recent", Key: "a", Amount: 1}, event{ID: "timeless", Key: "b"}
	failed := event{ID: "failed", Key: "c", Amount: -48, Fail: testdomain.Permanent}
	r.Send(old...)
	r.Send(recent, timeless, failed)
	w := r.Start()
	r.Await(counts{Applied: many + 2, Dead: 1})
	w.Stop()
	r.AwaitSQL("SELECT count(*) = $1 FROM processed_events", many+3)

	r.Config.KeepIDs = time.Second
	r.Start()
	r.AwaitSQL("SELECT array_agg(event_id ORDER BY event_id) = '{failed,recent,timeless}' FROM processed_events")
	r.Verify()
	rewind(r)
	r.Await(counts{Applied: many + 2, Dead: 1})

	// Each is sent with today's Kafka timestamp.
	r.Send(old[0], recent, timeless, failed, event{ID: "new and timeless", Key: "d"}, event{ID: "late", Key: "e", Amount: -24})
	want := counts{Applied: many + 3, Duplicate: 3, Dead: 3}
	r.Await(want)
	r.AwaitSQL("SELECT array_agg(event_id ORDER BY event_id) = '{new and timeless,old0}' FROM onceward_inbox WHERE error_type = 'too old'")

	// A replay does not get past the guard, and an event that still has its id is not stopped by it.
	r.Heal("failed")
	r.ReplayAll()
	want.Applied, want.Dead = want.Applied+1, want.Dead-1
	r.Await(want)
}

func TestRetentionRemovesOnlyClosedLetters(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.With(func(c *worker.Config) { c.KeepLetters = time.Second }))
	var events []event
	for _, id := range []string{"discarded", "replayed", "open"} {
		events = append(events, event{ID: id, Key: id, Fail: testdomain.Permanent})
	}
	r.Send(events...)
	r.Produce(&kgo.Record{Value: []byte("poison")})
	r.Start()
	r.Await(counts{Dead: 4})
	r.Heal("replayed")
	for _, letter := range r.Letters() {
		switch letter.EventID {
		case "replayed":
			r.Replay(letter)
		case "discarded", "":
			r.Discard(letter)
		}
	}
	r.AwaitSQL("SELECT array_agg(event_id) = '{open}' FROM onceward_inbox")
	r.Heal("discarded")
	r.Send(events...)
	want := counts{Applied: 1, Duplicate: 3, Dead: 1, Discarded: 2}
	r.Await(want)
	rewind(r)
	r.Await(want)
	wantApplied(r, "replayed")
}
