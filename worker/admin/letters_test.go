package admin_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker/admin"
)

// stage leaves dead letters of four causes in two partitions, and three events held behind them.
func stage(t *testing.T) desk {
	d := open(t, rig.Partitions(2))
	d.Produce(
		rig.Record(0, event{ID: "a0", Key: "a", Amount: 1}),
		rig.Record(0, event{ID: "a1", Key: "a", Amount: 100, Type: "paid", Fail: testdomain.Permanent}),
		rig.Record(0, event{ID: "a2", Key: "a", Amount: 20}),
		rig.Record(0, event{ID: "a3", Key: "a", Amount: 3}),
		rig.Record(0, event{ID: "b1", Key: "b", Amount: math.MaxInt64, Type: "paid", Fail: testdomain.Permanent}),
		rig.Record(1, event{ID: "c1", Key: "c", Amount: 5, Fail: testdomain.Transient}),
		rig.Record(1, event{ID: "c2", Key: "c", Amount: 7}),
		rig.Record(1, event{ID: "d1", Key: "d", Amount: 9, Fail: testdomain.NotYet}),
		rig.Record(0, event{ID: "a0", Key: "a", Amount: 2}),
	)
	d.Await(admin.Counts{Applied: 1, Dead: 5, Waiting: 3, Held: 3})
	return d
}

func TestEveryReaderTakesTheSameFilter(t *testing.T) {
	d := stage(t)
	d.Exec("UPDATE onceward_inbox SET failed_at = '2020-02-02T12:00:00Z' WHERE event_id = 'b1'")
	for want, filters := range map[string][][]string{
		"a0 a1 b1 c1 d1": {{}, {"topic", d.Topic}, {"offset", "0-"}},
		"a1 b1":          {{"class", "Permanent"}, {"type", "paid"}, {"cause", d.show("a1").Cause}, {"error", "FAIL: perm"}, {"partition", "0", "offset", "-4"}},
		"c1 d1":          {{"partition", "1"}, {"class", "transient"}},
		"a0 a1":          {{"key", "a"}, {"since", "1d", "partition", "0"}},
		"b1":             {{"offset", "4"}, {"until", "2021-01-01"}, {"since", "2020-02-02T12:00:00Z", "until", "2020-02-02T12:00:01Z"}},
		"":               {{"error", "%"}, {"key", "\x00\xff"}, {"type", "\x00"}, {"edit", "any"}, {"until", "2020-02-02T12:00:00Z"}, {"key", "c", "class", "bug"}},
	} {
		for _, terms := range filters {
			filter := d.filter(terms...)
			var ids []string
			for _, letter := range must(d.Admin.List(d.ctx, filter, admin.Page{})).Items {
				ids = append(ids, letter.EventID)
			}
			slices.Sort(ids)
			d.expect(strings.TrimSpace(fmt.Sprint(terms, " ", want)), terms, strings.Join(ids, " "))
			d.expect(fmt.Sprint(terms, len(ids), len(ids), len(ids)), fmt.Sprint(terms, d.pick(terms...).Len(),
				must(d.Admin.Summary(d.ctx, filter)).Letters, must(d.Admin.Export(d.ctx, &bytes.Buffer{}, filter, admin.FormatCSV))))
		}
	}
	d.refused(errOf(d.Admin.SelectWhere(d.ctx, d.filter("topic", "mistyped"))), nil, "no such topic")
	d.refused(errOf(d.Admin.SelectWhere(d.ctx, admin.Filter{Scope: "all"})), nil, "no scope")
	d.refused(errOf(d.Admin.List(d.ctx, admin.Filter{}, admin.Page{Limit: 1001})), nil, "1000 rows")
	for _, terms := range [][]string{
		{"class", "fatal"}, {"cause", "12"}, {"partition", "-1"}, {"offset", "9-3"}, {"offset", "-"}, {"offset", "1-2-3"},
		{"since", "teatime"}, {"since", "1h", "until", "2h"}, {"edit", "yes"}, {"key", "a", "type", " "}, {"error", " ", "class", "\t"},
	} {
		d.refused(errOf(parseFilter(terms...)), nil, "")
	}

	first := must(d.Admin.List(d.ctx, admin.Filter{}, admin.Page{Limit: 3}))
	rest := must(d.Admin.List(d.ctx, admin.Filter{}, admin.Page{Limit: 2, After: first.Next}))
	if !reflect.DeepEqual(append(first.Items, rest.Items...), d.Letters()) || rest.Next != uuid.Nil {
		t.Errorf("the pages are %+v and %+v", first, rest)
	}
}

func TestSummaryDetailAndLookUps(t *testing.T) {
	d := stage(t)
	summary := must(d.Admin.Summary(d.ctx, admin.Filter{}))
	d.expect("5 4 9223372036854775923 XTS 3 30 XTS", summary.Letters, len(summary.Causes), summary.AtStake, summary.Held, summary.HeldMoney)
	top := summary.Causes[0]
	d.expect("event # was told to fail: permanent 2 9223372036854775907 XTS 2 23 XTS", top.Pattern, top.Count, top.AtStake, top.Held, top.HeldMoney)
	d.expect("1", must(d.Admin.Summary(d.ctx, d.filter("partition", "1"))).Held)

	overview := must(d.Admin.Overview(d.ctx))
	d.expect("2 0 true true", overview.HeldKeys, overview.Retrying, overview.OldestDead != nil, overview.NextRetry == nil)
	var failures int64
	for _, bucket := range must(d.Admin.Failures(d.ctx, time.Hour, 60)) {
		failures += bucket.Dead
	}
	d.expect("5", failures)

	c1, a1 := d.show("c1"), d.show("a1")
	d.expect("3 event c1 was told to fail: transient 1 c2", len(c1.History), c1.History[0].Error, c1.HeldCount, c1.Held[0].EventID)
	d.expect("a1 0", d.show("a3").Behind.EventID, d.show("a3").HeldCount)
	d.refused(errOf(d.Admin.Show(d.ctx, uuid.Max)), admin.ErrNotFound, "no dead letter")

	story := func(seen []admin.Sighting) (text string) {
		for _, s := range seen {
			text += fmt.Sprintf("%s@%d:%s ", s.EventID, *s.Offset, s.State)
			if (s.AppliedAt != nil) != (s.State == "applied") || (s.State == "held") != (s.WaitsFor != nil && *s.WaitsFor == a1.ID) {
				t.Errorf("%+v", s)
			}
		}
		return text
	}
	d.expect("a0@0:applied a0@5:dead", story(must(d.Admin.Event(d.ctx, "a0"))))
	d.expect("a0@0:applied a1@1:dead a2@2:held a3@3:held a0@5:dead", story(must(d.Admin.EventsOfKey(d.ctx, "a"))))
	d.Heal("a1")
	d.replay(d.pick("offset", "1"))
	d.expect("a0@0:applied a1@1:applied a2@2:applied a3@3:applied a0@5:dead", story(must(d.Admin.EventsOfKey(d.ctx, "a"))))
	for _, unknown := range []string{"", "nobody", "\x00\xff"} {
		d.refused(errOf(d.Admin.Event(d.ctx, unknown)), admin.ErrNotFound, "no trace")
		d.refused(errOf(d.Admin.EventsOfKey(d.ctx, unknown)), admin.ErrNotFound, "no trace")
	}
}

func TestExportKeepsBytesAndDefusesText(t *testing.T) {
	d := open(t)
	const text = "=1+1\x1b[2J\u009b\u202e"
	headers := []kgo.RecordHeader{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "\xfe", Value: []byte{0}}}
	d.Produce(&kgo.Record{Key: []byte{}, Value: []byte("\x00\xff"), Headers: headers}, &kgo.Record{},
		rig.Record(0, event{ID: text, Key: " @" + text, Type: "-" + text, Amount: -5, Fail: testdomain.Permanent}))
	junk := make([]*kgo.Record, admin.MaxPageRows)
	for i := range junk {
		junk[i] = &kgo.Record{Value: []byte("junk")}
	}
	d.Produce(junk...)
	d.Await(admin.Counts{Dead: 1003})

	var lines, sheet bytes.Buffer
	d.expect("1003 1003", must(d.Admin.Export(d.ctx, &lines, admin.Filter{}, admin.FormatJSON)), must(d.Admin.Export(d.ctx, &sheet, admin.Filter{}, admin.FormatCSV)))
	if strings.ContainsAny(lines.String()+sheet.String(), "\x00\x1b\u009b\u202e") {
		t.Error("a control character is in an export")
	}
	byOffset := map[int64]admin.Record{}
	for line := range bytes.Lines(lines.Bytes()) {
		var record admin.Record
		d.Must(json.Unmarshal(line, &record))
		byOffset[record.Offset] = record
	}
	binary, null := byOffset[0], byOffset[1]
	if want := []admin.Header{{admin.Bytes("h"), nil}, {admin.Bytes("h"), admin.Bytes{}}, {admin.Bytes{0xfe}, admin.Bytes{0}}}; !reflect.DeepEqual(binary.Headers, want) {
		t.Errorf("the headers came back as %#v", binary.Headers)
	}
	d.expect("1003 00ff false true true true", len(byOffset), binary.Value, binary.RawKey == nil, null.RawKey == nil, null.Value == nil, byOffset[2].EventID == text)
	for _, row := range must(csv.NewReader(&sheet).ReadAll()) {
		for _, cell := range row {
			if cell != "-5" && strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				t.Errorf("%q is a formula", cell)
			}
		}
	}
}
