package admin_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker/admin"
)

func (d desk) pickIn(scope admin.LetterScope) admin.Selection {
	return must(d.Admin.SelectWhere(d.ctx, admin.Filter{Scope: scope}))
}

func TestEraseLeavesNoCopyAndKeepsTheID(t *testing.T) {
	d := open(t)
	record := rig.Record(0, event{ID: "e0", Fail: "secret"})
	record.Key, record.Headers = []byte("secret"), []kgo.RecordHeader{{Key: "secret", Value: []byte("secret")}}
	d.Produce(record)
	d.Await(admin.Counts{Dead: 1})
	letter := d.show("e0").ID
	must(d.edit(d.Admin, letter, event{ID: "e0", Fail: "another secret"}.JSON()))
	d.replay(d.pick())
	d.expect("it is an open dead letter; replay or discard it", must(d.Admin.SelectIn(d.ctx, admin.ScopeClosed, letter)).Skipped()[0].Why)
	d.refused(errOf(d.Admin.Erase(d.ctx, d.pick(), "on request")), nil, "scope")
	must(d.Admin.Discard(d.ctx, d.pick(), "hopeless"))
	d.Await(admin.Counts{Discarded: 1})

	copies := func() (tables []string) {
		for _, table := range rig.Column[string](d.Rig, "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1") {
			if rig.Column[bool](d.Rig, "SELECT EXISTS (SELECT FROM "+table+" t WHERE t::text ~ ('secret|' || encode('secret', 'hex')))")[0] {
				tables = append(tables, table)
			}
		}
		return tables
	}
	d.worker.Stop()
	d.Exec("INSERT INTO onceward_outbox (inbox_id, topic, value) VALUES ($1, 'unsent', 'secret')", letter)
	d.expect("[onceward_edits onceward_inbox onceward_outbox]", copies())
	closed := d.pickIn(admin.ScopeClosed)
	d.refused(errOf(d.Admin.Erase(d.ctx, closed, " ")), nil, "say why")
	d.expect("1 []", must(d.Admin.Erase(d.ctx, closed, "on request")).Done, copies())
	d.expect("it changed meanwhile: it has already been erased 0", must(d.Admin.Erase(d.ctx, closed, "again")).Skipped[0].Why, d.pickIn(admin.ScopeClosed).Len())

	d.expect("true discarded", d.show("e0").Erased, d.show("e0").State)
	d.Start()
	d.Produce(&kgo.Record{Value: record.Value})
	d.Await(admin.Counts{Discarded: 1, Duplicate: 1})
}

func TestRetryNow(t *testing.T) {
	d := open(t, rig.Schedule(time.Hour))
	d.Send(event{ID: "e0", Key: "a", Fail: testdomain.Transient}, event{ID: "e1", Key: "a"}, event{ID: "e2", Key: "b", Fail: testdomain.Transient})
	d.Await(admin.Counts{Waiting: 3, Held: 1})
	d.Heal("e0", "e2")
	both := d.pickIn(admin.ScopeRetrying)
	d.expect("1", must(d.Admin.RetryNow(d.ctx, both.Sample(1), "")).Done)
	d.Await(admin.Counts{Applied: 2, Waiting: 1})

	d.worker.Stop()
	outcome := must(d.Admin.RetryNow(d.ctx, both, ""))
	d.expect("1 it changed meanwhile: no such event is waiting", outcome.Done, outcome.Skipped[0].Why)
	outcome = must(d.Admin.RetryNow(d.ctx, d.pickIn(admin.ScopeRetrying), ""))
	d.expect("0 it is due already", outcome.Done, outcome.Skipped[0].Why)
	d.Start()
	d.Await(admin.Counts{Applied: 3})
}

func TestTheTrailIsPartOfTheActionAndGoesOutToKafka(t *testing.T) {
	d := open(t)
	d.kill(2)
	d.Exec("ALTER TABLE onceward_audit ADD CHECK (reason <> 'unrecordable')")
	if outcome, err := d.Admin.Discard(d.ctx, d.pick(), "unrecordable"); err == nil || outcome.Done != 0 || len(d.Letters()) != 2 {
		t.Fatalf("an action that could not be recorded gave %+v and %v", outcome, err)
	}
	must(d.Admin.As("on-call").Discard(d.ctx, d.pick("key", "k1"), "a test order"))
	d.replay(d.pick())

	trail := must(d.Admin.Audit(d.ctx, admin.AuditFilter{}, admin.Page{})).Items
	slices.Reverse(trail)
	d.expect("4 bind discard replay end-replay", len(trail), trail[0].Action, trail[1].Action, trail[2].Action, trail[3].Action)
	entry := must(d.Admin.Audit(d.ctx, admin.AuditFilter{Operator: "on-call"}, admin.Page{})).Items[0]
	d.expect("a test order "+rig.Column[string](d.Rig, "SELECT session_user::text")[0], entry.Reason, entry.DBRole)
	d.expect(`letters=["`+d.show("e1").ID.String()+`"] offsets=[1] partition=0 topic=`+d.Topic, entry.Brief())

	for i, record := range d.Read(d.Config.Group+".audit", len(trail)) {
		var published, stored any
		d.Must(json.Unmarshal(record.Value, &published))
		d.Must(json.Unmarshal(must(json.Marshal(trail[i])), &stored))
		if !reflect.DeepEqual(published, stored) || rig.Header(record, "event-id") != trail[i].ID.String() {
			t.Errorf("Kafka has %s for %+v", record.Value, trail[i])
		}
	}
	for _, change := range []string{"UPDATE onceward_audit SET reason = ''", "DELETE FROM onceward_audit", "TRUNCATE onceward_audit"} {
		if _, err := d.DB.Exec(d.ctx, change); err == nil {
			t.Errorf("%s was allowed", change)
		}
	}
}
