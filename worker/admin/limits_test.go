package admin

import (
	"fmt"
	"strings"
	"testing"

	"example.com/onceward/store"
)

func TestLimitsOf(t *testing.T) {
	busy := store.SampleBatchesRow{Running: 80, InPostgres: 60}
	for name, c := range map[string]struct {
		lags    []int64
		members int
		change  func(*Diagnosis, *evidence)
		want    string
	}{
		"no backlog":                  {[]int64{9, 9}, 1, nil, ""},
		"enough partitions":           {[]int64{500, 500, 400, 600}, 1, nil, "postgres:75%"},
		"more workers than that":      {[]int64{500, 500, 400, 600}, 2, nil, "postgres:75%|partitions:too few partitions: 4"},
		"members with nothing":        {[]int64{500}, 3, nil, "postgres:75%|partitions:leaves 2 idle"},
		"one hot among many":          {[]int64{9000, 5, 0, 5, 5, 5}, 1, nil, "postgres:75%|partitions:in 1 of 6"},
		"nothing runs":                {[]int64{500}, 1, func(d *Diagnosis, e *evidence) { e.batches, d.Flow.Reading = store.SampleBatchesRow{}, 0 }, "idle:/readyz"},
		"batches of another role":     {[]int64{500, 500, 500, 500}, 1, func(_ *Diagnosis, e *evidence) { e.batches = store.SampleBatchesRow{} }, ""},
		"the lag is a stalled one's":  {[]int64{500, 0}, 1, func(d *Diagnosis, _ *evidence) { d.Partitions[0].Stalled = "a gap" }, "stalled:t/0"},
		"a few calls are no limit":    {[]int64{0}, 1, func(_ *Diagnosis, e *evidence) { e.calls = []store.CallBacklogRow{{Partner: "bank", Events: 9}} }, ""},
		"a slow partner, with no lag": {[]int64{0}, 1, func(_ *Diagnosis, e *evidence) { e.calls = []store.CallBacklogRow{{Partner: "bank", Events: 900}} }, "partner:bank has 900"},
	} {
		d, seen := Diagnosis{Status: Status{Lag: new(int64)}, Flow: &Flow{Reading: 10}}, evidence{workers: 4, batches: busy}
		for range c.members {
			d.Members = append(d.Members, Member{Assignment: map[string][]int32{}})
		}
		for i, lag := range c.lags {
			*d.Lag += lag
			d.Partitions = append(d.Partitions, PartitionOffsets{Topic: "t", Partition: int32(i), Lag: &lag})
			d.Members[i%c.members].Assignment["t"] = []int32{int32(i)}
		}
		if c.change != nil {
			c.change(&d, &seen)
		}
		got, want := limitsOf(d, seen), strings.FieldsFunc(c.want, func(r rune) bool { return r == '|' })
		right := len(got) == len(want)
		for i := 0; right && i < len(got); i++ {
			detail, sameKind := strings.CutPrefix(want[i], fmt.Sprint(got[i].Kind, ":"))
			right = sameKind && strings.Contains(got[i].Detail, detail)
		}
		if !right {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
