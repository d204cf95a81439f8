package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/onceward/worker/admin"
)

// read returns how many things it found.
type read func() (int, error)

// timeOf is the median of seven runs. A read that finds the wrong number of things is an error, however fast.
func timeOf(what string, want int, r read) (time.Duration, error) {
	var times []time.Duration
	for range 7 {
		started := time.Now()
		found, err := r()
		if times = append(times, time.Since(started)); err != nil {
			return 0, fmt.Errorf("%s: %w", what, err)
		}
		if found != want {
			return 0, fmt.Errorf("%s found %d, not %d", what, found, want)
		}
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func (g *group) measureReads(ctx context.Context, letters int, results *table) error {
	step("reading")
	scan, err := timeOf("the scan", 0, func() (n int, err error) {
		err = g.db.QueryRow(ctx, "SELECT count(*) FROM onceward_inbox WHERE error_message LIKE '%no such text%'").Scan(&n)
		return n, err
	})
	if err != nil {
		return err
	}
	results.note(fmt.Sprintf("Full scan of %d letters, for a text that none has", letters), millis(scan), "")

	summary, err := g.Summary(ctx, admin.Filter{})
	if err != nil {
		return err
	}
	rare := summary.Causes[slices.IndexFunc(summary.Causes, func(c admin.Cause) bool { return strings.Contains(c.Pattern, rareError) })]
	// A late payment that has a refund held behind it.
	late := (letters - 1000) / 101 * 101
	eventID, key := idOf("event", late), idOf("order", late)
	seen, err := g.Event(ctx, eventID)
	if err != nil {
		return err
	}
	letter := seen[0]

	const page = 50
	list := func(filter admin.Filter, from admin.Page) read {
		return func() (int, error) {
			found, err := g.List(ctx, filter, from)
			return len(found.Items), err
		}
	}
	sightings := func(find func(context.Context, string) ([]admin.Sighting, error), text string) read {
		return func() (int, error) {
			found, err := find(ctx, text)
			return len(found), err
		}
	}
	middle, err := g.Event(ctx, idOf("event", letters/2))
	if err != nil {
		return err
	}
	err = results.timeReads(scan, []trial{
		{"List, first page", 0.1, page, list(admin.Filter{}, admin.Page{})},
		{"List, a page in the middle", 0.1, page, list(admin.Filter{}, admin.Page{After: *middle[0].Letter})},
		{"List, by a rare cause", 0.1, min(int(rare.Count), page), list(admin.Filter{Cause: rare.ID}, admin.Page{})},
		{"List, by a rare class", 0.1, 20, list(admin.Filter{Class: "conflict"}, admin.Page{})},
		{"List, by an event type that none has", 0.1, 0, list(admin.Filter{EventType: "order.split"}, admin.Page{})},
		{"List, by key", 0.1, 1, list(admin.Filter{Key: &key}, admin.Page{})},
		{"List, by offset", 0.1, 1, list(admin.Filter{Partition: letter.Partition, FromOffset: letter.Offset, ToOffset: letter.Offset}, admin.Page{})},
		{"List, by a time after the last failure", 0.1, 0, list(admin.Filter{Since: time.Now()}, admin.Page{})},
		{"List, by a text that none has", 0, 0, list(admin.Filter{Error: "no such text"}, admin.Page{})},
		{"Show a letter", 0.1, 1, func() (int, error) {
			detail, err := g.Show(ctx, *letter.Letter)
			return len(detail.Held), err
		}},
		{"Event by id", 0.1, 1, sightings(g.Event, eventID)},
		{"Events by key, which scans processed_events", 0, 2, sightings(g.EventsOfKey, key)},
		{"Summary", 1.5, 5, func() (int, error) {
			summary, err := g.Summary(ctx, admin.Filter{})
			return len(summary.Causes), err
		}},
	})
	if err != nil {
		return err
	}

	if _, err := g.db.Exec(ctx, "CREATE INDEX optional ON processed_events (aggregate_id)"); err != nil {
		return err
	}
	err = results.timeReads(scan, []trial{{"Events by key, with the optional index", 0.1, 2, sightings(g.EventsOfKey, key)}})
	_, dropErr := g.db.Exec(ctx, "DROP INDEX optional")
	return cmp.Or(err, dropErr)
}

type trial struct {
	what string
	// scans is the most that it may take. Zero stands for a read that is documented to scan.
	scans float64
	want  int
	read  read
}

func (t *table) timeReads(scan time.Duration, trials []trial) error {
	for _, c := range trials {
		took, err := timeOf(c.what, c.want, c.read)
		if err != nil {
			return err
		}
		scans := took.Seconds() / scan.Seconds()
		if relative := fmt.Sprintf("%.3f of a scan", scans); c.scans == 0 {
			t.note(c.what, millis(took), relative)
		} else {
			t.judge(c.what, millis(took), relative, fmt.Sprint("under ", c.scans), scans < c.scans)
		}
	}
	return nil
}

// heapWatcher throws away what is written to it, and notes the heap's size as it goes.
type heapWatcher struct{ peak uint64 }

func (h *heapWatcher) Write(p []byte) (int, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	h.peak = max(h.peak, memory.HeapAlloc)
	return len(p), nil
}

// measureExport compares the heap's peak in an export of every letter with that of a tenth.
func (g *group) measureExport(ctx context.Context, results *table) error {
	step("exporting")
	export := func(filter admin.Filter) (what, measured string, peak float64, err error) {
		runtime.GC()
		var heap heapWatcher
		started := time.Now()
		n, err := g.Export(ctx, &heap, filter, admin.FormatJSON)
		peak = float64(heap.peak) / 1e6
		return fmt.Sprintf("Export of %d", n), fmt.Sprintf("%.1f s, %.1f MB of heap", time.Since(started).Seconds(), peak), peak, err
	}
	what, measured, small, errSmall := export(admin.Filter{Error: mendedError})
	results.note(what, measured, "")
	what, measured, large, errLarge := export(admin.Filter{})
	results.judge(what, measured, fmt.Sprintf("%.2f of the tenth's heap", large/small), "under 1.5", large < 1.5*small)
	return cmp.Or(errSmall, errLarge)
}
