package workertest_test

import (
	"strings"
	"testing"

	"example.com/onceward/worker"
	"example.com/onceward/worker/workertest"
)

func TestHandleTellsEachOutcome(t *testing.T) {
	t.Parallel()
	w := workertest.Start(t, sound(), workertest.Configure(func(c *worker.Config) { c.IgnoreTypes = []string{"noise"} }))
	const first = `{"id":"e1","key":"a","amount":5,"emit":"out"}`
	for _, step := range []struct {
		value   string
		state   workertest.State
		class   worker.Class
		emitted int
	}{
		{first, workertest.Applied, "", 1},
		{first, workertest.Duplicate, "", 0},
		{`{"id":"e2","key":"a","type":"noise"}`, workertest.Ignored, "", 0},
		{`{"id":"e1","key":"a","amount":6}`, workertest.DeadLetter, worker.ClassConflict, 0},
		{`{"id":"e3","key":"b","fail":"transient","emit":"out"}`, workertest.Retrying, worker.ClassTransient, 0},
		{`{"id":"e4","key":"b"}`, workertest.Held, "", 0},
		{`{"id":"e5","key":"c","fail":"panic"}`, workertest.DeadLetter, worker.ClassBug, 0},
	} {
		got := w.Handle(step.value)
		if got.State != step.state || got.Class != step.class || (got.Error == "") != (step.class == "") || len(got.Emitted) != step.emitted {
			t.Errorf("%s: got %+v, want %+v", step.value, got, step)
		}
	}
	w.ExpectRows("SELECT event_id, amount, NULL, '' FROM effects", "e1 5 NULL ")
}

func TestHandleWaitsForAPartner(t *testing.T) {
	t.Parallel()
	got := workertest.Start(t, calling()).Expect(workertest.Applied, `{"id":"e1","key":"a","seq":1,"emit":"out"}`)
	if len(got.Emitted) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestExpectRowsReportsOtherRows(t *testing.T) {
	t.Parallel()
	r := &report{TB: t}
	workertest.Start(r, sound()).ExpectRows("SELECT count(*) FROM effects", "1")
	if !strings.Contains(r.text.String(), `got ["0"]`) {
		t.Errorf("the report is %q", &r.text)
	}
}
