package admin_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type event = testdomain.Event

// desk is a group with a running worker, as an operator meets it.
type desk struct {
	*rig.Rig
	ctx    context.Context
	worker rig.Worker
}

func open(t *testing.T, options ...rig.Option) desk {
	t.Helper()
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Runs), options...)
	return desk{r, t.Context(), r.Start()}
}

// kill makes n dead letters, e0 and up, each of 100 XTS and with a key of its own.
func (d desk) kill(n int) (ids []string) {
	d.T.Helper()
	events := make([]event, n)
	for i := range events {
		events[i] = event{ID: fmt.Sprint("e", i), Key: fmt.Sprint("k", i), Amount: 100, Fail: testdomain.Permanent}
		ids = append(ids, events[i].ID)
	}
	d.Send(events...)
	d.Await(admin.Counts{Dead: int64(n)})
	return ids
}

// filter takes pairs of name and value.
func (d desk) filter(terms ...string) admin.Filter {
	d.T.Helper()
	filter, err := parseFilter(terms...)
	d.Must(err)
	return filter
}

func parseFilter(terms ...string) (admin.Filter, error) {
	return admin.ParseFilter(func(name string) string {
		for pair := range slices.Chunk(terms, 2) {
			if pair[0] == name {
				return pair[1]
			}
		}
		return ""
	})
}

func (d desk) pick(terms ...string) admin.Selection {
	d.T.Helper()
	return must(d.Admin.SelectWhere(d.ctx, d.filter(terms...)))
}

func (d desk) show(eventID string) admin.Detail {
	d.T.Helper()
	seen := must(d.Admin.Event(d.ctx, eventID))
	return must(d.Admin.Show(d.ctx, *seen[len(seen)-1].Letter))
}

// replay follows a run to its end.
func (d desk) replay(selection admin.Selection) admin.Report {
	d.T.Helper()
	return d.finish(must(d.Admin.StartRun(d.ctx, selection, admin.RunOptions{Reason: "mended"})))
}

func (d desk) finish(run admin.Run) admin.Report {
	d.T.Helper()
	must(d.Admin.Follow(d.ctx, run.ID, nil))
	return must(d.Admin.Report(d.ctx, run.ID))
}

// must is for calls that fail only if the servers do.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// expect compares what values print as.
func (d desk) expect(want string, got ...any) {
	d.T.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		d.T.Fatalf("\n got %s\nwant %s", text, want)
	}
}

// refused takes a nil kind for an InputError.
func (d desk) refused(err, kind error, text string) {
	d.T.Helper()
	_, isInput := errors.AsType[admin.InputError](err)
	if err == nil || (kind == nil && !isInput) || (kind != nil && !errors.Is(err, kind)) || !strings.Contains(err.Error(), text) {
		d.T.Fatalf("got %v, want a refusal (%v) that says %q", err, kind, text)
	}
}

func errOf[T any](_ T, err error) error { return err }

// sums is a run's state and the terms of its equation that are not zero.
func sums(r admin.Run) string {
	text := fmt.Sprintf("%s %d =", r.State, r.Selected)
	for i, n := range []int64{r.Applied, r.Duplicate, r.Ignored, r.Failed, r.Excluded, r.Pending} {
		if n != 0 {
			text += fmt.Sprint(" ", n, " ", []string{"applied", "duplicate", "ignored", "failed", "excluded", "pending"}[i])
		}
	}
	return text
}
