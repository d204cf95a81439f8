package admin_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/worker/admin"
)

func (d desk) edit(by *admin.Admin, letter uuid.UUID, value []byte) (admin.Edit, error) {
	version := must(d.Admin.Show(d.ctx, letter)).Version
	return by.Edit(d.ctx, d.Service, admin.EditRequest{Letter: letter, Version: version, Value: value, Reason: "mended"})
}

func TestAnEditKeepsTheOriginalAndTheID(t *testing.T) {
	d := open(t)
	d.kill(1)
	seen, stale := d.show("e0"), d.pick()
	mended := event{ID: "e0", Key: "k0", Amount: 250}
	d.refused(errOf(d.edit(d.Admin, seen.ID, []byte("{"))), nil, "the decoder refuses")
	d.refused(errOf(d.edit(d.Admin, seen.ID, nil)), nil, "from 1 byte")
	d.refused(errOf(d.edit(d.Admin, seen.ID, seen.Value)), nil, "unchanged")
	d.refused(errOf(d.edit(d.Admin, seen.ID, event{ID: "other"}.JSON())), nil, `must stay "e0"`)
	request := admin.EditRequest{Letter: seen.ID, Version: seen.Version, Value: mended.JSON()}
	d.refused(errOf(d.Admin.Edit(d.ctx, d.Service, request)), nil, "say why")

	must(d.edit(d.Admin, seen.ID, event{ID: "e0", Amount: 1}.JSON()))
	request.Reason = "from an old screen"
	d.refused(errOf(d.Admin.Edit(d.ctx, d.Service, request)), admin.ErrChanged, "changed meanwhile")
	d.expect("0", must(d.Admin.Discard(d.ctx, stale, "chosen before the edit")).Done)
	must(d.edit(d.Admin, seen.ID, mended.JSON()))

	d.expect("250 XTS 250 XTS", must(d.Admin.DryRun(d.ctx, d.Service, d.pick(), nil)).WouldMove, d.replay(d.pick()).Moved)
	after := d.show("e0")
	d.expect(seen.Value.String()+" superseded active", after.Value, after.Edits[0].State, after.Edits[1].State)
	d.refused(errOf(d.edit(d.Admin, seen.ID, event{ID: "e0", Amount: 2}.JSON())), admin.ErrChanged, "already been applied")
	d.Produce(&kgo.Record{Value: seen.Value}, &kgo.Record{Value: mended.JSON()})
	d.Await(admin.Counts{Applied: 1, Duplicate: 2})
}

func TestAConflictOrARecordWithNoIDMayGetANewOne(t *testing.T) {
	d := open(t)
	d.Send(event{ID: "e1", Amount: 1}, event{ID: "e1", Amount: 2})
	d.Produce(&kgo.Record{Value: []byte("junk")}, &kgo.Record{Value: []byte("more junk")})
	d.Await(admin.Counts{Applied: 1, Dead: 3})
	for i, mended := range []event{{ID: "e2", Amount: 2}, {ID: "e3", Amount: 30}, {ID: "e1", Amount: 1}} {
		must(d.edit(d.Admin, d.Letters()[i].ID, mended.JSON()))
	}
	report := d.replay(d.pick())
	d.expect("finished 3 = 2 applied 1 duplicate 32 XTS", sums(report.Run), report.Moved)
	d.expect("applied", must(d.Admin.Event(d.ctx, "e3"))[0].State)
}

func TestANamedOperatorsEditNeedsASecond(t *testing.T) {
	d := open(t)
	d.kill(1)
	named := func(name string, role admin.Role) *admin.Admin {
		return d.Admin.For(admin.Operator{Name: name, Role: role})
	}
	author, approver, viewer := named("on-call", admin.RoleOperator), named("approver", admin.RoleOperator), named("auditor", admin.RoleViewer)
	letter := d.show("e0").ID
	propose := func(by *admin.Admin, amount int64) admin.Edit {
		edit := must(d.edit(by, letter, event{ID: "e0", Amount: amount}.JSON()))
		d.expect("pending", edit.State)
		return edit
	}

	rejected := propose(author, 1)
	d.expect("rejected", must(approver.Reject(d.ctx, rejected.ID, "wrong amount")).State)
	d.expect("false false", d.show("e0").Edited, d.show("e0").EditPending)
	first := propose(author, 2)
	propose(d.Admin, 3)
	edit := propose(author, 4)
	d.expect("1 1", d.pick("edit", "pending").Len(), must(d.Admin.Overview(d.ctx)).PendingEdits)
	d.expect("its edit awaits approval", d.replay(d.pick()).LeftOut[0].Note)
	d.expect("0 1", must(author.Replay(d.ctx, d.pick(), "")).Queued(), len(must(author.DryRun(d.ctx, d.Service, d.pick(), nil)).Skipped))

	d.refused(errOf(author.Approve(d.ctx, edit.ID, "")), admin.ErrForbidden, "another operator")
	d.refused(errOf(d.Admin.As("approver").Approve(d.ctx, edit.ID, "")), admin.ErrForbidden, "named operator")
	d.refused(errOf(approver.Approve(d.ctx, first.ID, "")), admin.ErrChanged, "superseded")
	d.refused(errOf(approver.Approve(d.ctx, uuid.Max, "")), admin.ErrNotFound, "no edit")
	for _, err := range []error{
		errOf(viewer.Approve(d.ctx, edit.ID, "")), errOf(viewer.Discard(d.ctx, d.pick(), "why")), errOf(viewer.Pause(d.ctx, "why")),
		errOf(viewer.StartRun(d.ctx, d.pick(), admin.RunOptions{})), errOf(viewer.DryRun(d.ctx, d.Service, d.pick(), nil)),
		errOf(d.edit(viewer, letter, event{ID: "e0"}.JSON())), errOf(viewer.Send(d.ctx, nil, admin.SendOptions{})),
	} {
		d.refused(err, admin.ErrForbidden, "may only look")
	}

	d.expect("approver", must(approver.Approve(d.ctx, edit.ID, "matches the invoice")).Reviewer)
	d.refused(errOf(approver.Approve(d.ctx, edit.ID, "")), admin.ErrChanged, "not pending")
	d.expect("4 XTS", d.replay(d.pick()).Moved)
}
