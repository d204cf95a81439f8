package admin_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestAReportAddsUpAndStaysTrue(t *testing.T) {
	d := open(t, rig.Partitions(2))
	d.kill(6)
	d.Send(event{ID: "h1", Key: "k0", Amount: 7}, event{ID: "h2", Key: "k0", Amount: 30, Fail: testdomain.Permanent},
		event{ID: "h3", Key: "k0", Amount: 500}, event{ID: "h4", Key: "k2", Amount: 8000})
	d.Await(admin.Counts{Dead: 6, Waiting: 4, Held: 4})
	d.Heal("e0", "e1", "e3")
	edit := func(id string, e event) {
		must(d.Admin.Edit(d.ctx, d.Service, admin.EditRequest{Letter: d.show(id).ID, Value: e.JSON(), Reason: "test"}))
	}
	edit("e5", event{ID: "e5", Fail: testdomain.Ignore})
	selection := d.pick()

	trial := must(d.Admin.DryRun(d.ctx, d.Service, selection, nil))
	d.expect("map[applied:3 failed:2 ignored:1] 300 XTS 2 []", trial.Forecasts, trial.WouldMove, len(trial.Failures), d.Applied())

	must(d.Admin.Discard(d.ctx, d.pick("key", "k3"), "meanwhile"))
	report := d.replay(selection)
	check := func(report admin.Report) {
		t.Helper()
		d.expect("finished 6 = 2 applied 1 ignored 2 failed 1 excluded", sums(report.Run))
		d.expect("200 XTS 2 7 XTS 3 true", report.Moved, report.Released, report.MovedByReleased, len(report.LeftOut), report.Verification.OK)
	}
	check(report)

	var text, sheet bytes.Buffer
	d.Must(report.WriteText(&text))
	for _, want := range []string{"6 selected = 2 applied + 0 duplicate + 1 ignored + 2 failed again + 1 excluded + 0 pending", "it changed meanwhile: it has already been discarded", "event e2 was told to fail", "the books are right"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in\n%s", want, &text)
		}
	}
	d.Must(d.Admin.WriteReportCSV(d.ctx, &sheet, report))
	letters, totals := map[string]int{}, map[string]string{}
	for _, row := range must(csv.NewReader(&sheet).ReadAll()) {
		if row[0] == "letter" {
			letters[row[1]]++
		}
		totals[row[0]+" "+row[1]] = row[2] + row[3]
	}
	d.expect("map[applied:2 excluded:1 failed:2 ignored:1] 6 200 7", letters, totals["total selected"], totals["money applied"], totals["money released"])

	// Neither a later run nor retention rewrites it.
	d.Heal("e2", "e4", "h2")
	second := d.replay(d.pick())
	d.expect("finished 3 = 3 applied 230 XTS 2 8500 XTS", sums(second.Run), second.Moved, second.Released, second.MovedByReleased)
	d.worker.Stop()
	d.Config.KeepLetters = time.Millisecond
	d.Start()
	d.AwaitSQL("SELECT NOT EXISTS (SELECT FROM onceward_inbox) AND NOT EXISTS (SELECT FROM onceward_edits)")
	check(must(d.Admin.Report(d.ctx, report.ID)))
	d.expect(fmt.Sprint(second.ID, " ", report.ID), must(d.Admin.Runs(d.ctx, admin.Page{Limit: 1})).Items[0].ID,
		must(d.Admin.Runs(d.ctx, admin.Page{After: second.ID})).Items[0].ID)
}

func TestALetterThatAnotherRunMendsStillFailedInTheFirst(t *testing.T) {
	d := open(t)
	d.kill(1)
	first := must(d.Admin.StartRun(d.ctx, d.pick(), admin.RunOptions{}))
	d.Await(admin.Counts{Dead: 1})
	d.Heal("e0")
	d.expect("finished 1 = 1 applied", sums(d.replay(d.pick()).Run))
	d.expect("finished 1 = 1 failed", sums(d.finish(first).Run))
}

func TestARunOutlivesItsStarterAndRacesNoOther(t *testing.T) {
	d := open(t, rig.Partitions(3))
	d.Heal(d.kill(400)...)
	selection := d.pick()
	sample := d.replay(selection.Sample(10))
	d.expect("finished 10 = 10 applied a sample of 10 in 400: all", sums(sample.Run), sample.Selection)

	one, other := must(d.Admin.StartRun(d.ctx, selection, admin.RunOptions{})), must(d.Admin.StartRun(d.ctx, selection, admin.RunOptions{}))
	interrupted, interrupt := context.WithCancel(d.ctx)
	if run, err := d.Admin.Follow(interrupted, one.ID, func(admin.Run) { interrupt() }); err == nil || run.Unqueued == 0 {
		t.Fatalf("an interrupted wait gave %+v and %v", run, err)
	}

	driving, stop := context.WithCancel(d.ctx)
	var drivers sync.WaitGroup
	defer drivers.Wait()
	defer stop()
	for range 2 {
		drivers.Go(func() { d.Admin.Drive(driving) })
	}
	d.Eventually("both runs to end", func() bool {
		one, other = must(d.Admin.Run(d.ctx, one.ID)), must(d.Admin.Run(d.ctx, other.ID))
		return one.Done() && other.Done()
	})
	d.expect("390 410", one.Applied+other.Applied, one.Excluded+other.Excluded)
	d.Await(admin.Counts{Applied: 400})
	d.expect("3", len(must(d.Admin.Audit(d.ctx, admin.AuditFilter{Action: admin.ActionEndReplay}, admin.Page{})).Items))
}

func TestARunStopsItselfWhenMostFailsAgain(t *testing.T) {
	d := open(t, rig.Partitions(2))
	d.kill(300)
	report := d.replay(d.pick())
	if report.State != admin.RunStopped || report.Failed < 20 || report.Failed > 120 || report.Failed+report.Excluded != 300 {
		t.Errorf("%s", sums(report.Run))
	}
	d.Await(admin.Counts{Dead: 300})
	d.expect("finished 300 = 300 failed", sums(d.finish(must(d.Admin.StartRun(d.ctx, d.pick(), admin.RunOptions{KeepGoing: true}))).Run))
}

func TestRetriesCountTowardsStopping(t *testing.T) {
	d := open(t, rig.Schedule(time.Hour))
	d.kill(150)
	d.Exec(`UPDATE onceward_inbox SET value = replace(convert_from(value, 'UTF8'), 'permanent', 'transient')::bytea`)
	report := d.replay(d.pick())
	// How much of the first window is queued before the failures are seen depends on the machine.
	if report.State != admin.RunStopped || report.Retrying < 20 || report.Retrying > 100 || report.Retrying+report.Excluded != 150 {
		t.Errorf("%s, %d retrying", sums(report.Run), report.Retrying)
	}
}

func TestARunDoesNotStopBecauseItsFailuresComeBackFirst(t *testing.T) {
	d := open(t, rig.Partitions(1))
	d.Heal(d.kill(150)[30:]...)
	d.worker.Stop()
	run := must(d.Admin.StartRun(d.ctx, d.pick(), admin.RunOptions{}))
	followUntil := func(enough func(admin.Run) bool) {
		following, stop := context.WithCancel(d.ctx)
		defer stop()
		_, _ = d.Admin.Follow(following, run.ID, func(now admin.Run) {
			if run = now; enough(now) {
				stop()
			}
		})
	}
	followUntil(func(r admin.Run) bool { return r.Unqueued == 50 })
	// The letters that will pass are kept back, in a state that no worker looks for.
	const moveHealed = `UPDATE onceward_inbox SET state = $2::text::onceward_state
		WHERE state::text = $1 AND event_id IN (SELECT event_id FROM healed)`
	d.Exec(moveHealed, "ready", "retrying")
	d.Start()
	followUntil(func(r admin.Run) bool { return r.Failed == 30 })
	d.expect("running 150 = 30 failed 120 pending 50", sums(run), run.Unqueued)

	d.Exec(moveHealed, "retrying", "ready")
	d.expect("finished 150 = 120 applied 30 failed", sums(d.finish(run).Run))
}

func TestARunKeepsToItsRateAndCanBeCancelled(t *testing.T) {
	d := open(t)
	d.Heal(d.kill(5)...)
	for _, rate := range []float64{-1, 0.001, math.NaN(), math.Inf(1)} {
		d.refused(errOf(d.Admin.StartRun(d.ctx, d.pick(), admin.RunOptions{Rate: rate})), nil, "the rate")
	}
	run := must(d.Admin.StartRun(d.ctx, d.pick(), admin.RunOptions{Rate: 0.01}))
	d.Await(admin.Counts{Applied: 1, Dead: 4})
	d.expect("running 5 = 1 applied 4 pending", sums(must(d.Admin.Report(d.ctx, run.ID)).Run))

	d.expect("cancelled 5 = 1 applied 4 excluded", sums(must(d.Admin.CancelRun(d.ctx, run.ID, "too slow"))))
	d.expect("the run was cancelled before its turn", d.finish(run).LeftOut[3].Note)
	d.refused(errOf(d.Admin.CancelRun(d.ctx, run.ID, "")), admin.ErrChanged, "already cancelled")
	d.refused(errOf(d.Admin.CancelRun(d.ctx, uuid.Max, "")), admin.ErrNotFound, "no replay run")
	d.refused(errOf(d.Admin.Report(d.ctx, uuid.Max)), admin.ErrNotFound, "no replay run")
	d.Await(admin.Counts{Applied: 1, Dead: 4})
	d.expect("finished 4 = 4 applied", sums(d.finish(must(d.Admin.StartRun(d.ctx, d.pick(), admin.RunOptions{Rate: 20}))).Run))
	d.expect("finished 1 = 1 excluded", sums(d.replay(must(d.Admin.Select(d.ctx, uuid.Max))).Run))
}

func TestALetterBehindAnotherIsPendingUntilThatOneGoes(t *testing.T) {
	d := open(t)
	d.kill(1)
	d.Produce(&kgo.Record{Key: []byte("k0"), Value: []byte("junk")})
	d.Await(admin.Counts{Dead: 2})
	must(d.Admin.Edit(d.ctx, d.Service, admin.EditRequest{Letter: d.Letters()[1].ID, Value: event{ID: "late", Amount: 4}.JSON(), Reason: "test"}))
	d.expect("1", must(d.Admin.DryRun(d.ctx, d.Service, d.pick("edit", "any"), nil)).Forecasts[worker.WouldWait])

	report := d.replay(d.pick("edit", "any"))
	d.expect("finished 1 = 1 pending 1 1", sums(report.Run), report.Blocked, len(report.LeftOut))
	d.Discard(d.Letters()[0])
	d.Await(admin.Counts{Applied: 1, Discarded: 1})
	report = must(d.Admin.Report(d.ctx, report.ID))
	d.expect("finished 1 = 1 applied 4 XTS", sums(report.Run), report.Moved)
}
