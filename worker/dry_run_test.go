package worker_test

import (
	"maps"
	"testing"

	"github.com/google/uuid"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

func TestDryRunForecastsAndChangesNothing(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain)
		events := spread(12, 12)
		want := map[string]worker.Forecast{}
		failures := []testdomain.Failure{testdomain.SQL, testdomain.Deferred, testdomain.Panic, testdomain.Permanent}
		for i := range events {
			events[i].Fail, want[events[i].ID] = failures[i%4], worker.WouldFail
		}
		r.Send(events...)
		r.Start()
		r.Await(counts{Dead: 12})
		for _, id := range []string{"e0", "e3", "e5", "e6", "e11"} {
			r.Heal(id)
			want[id] = worker.WouldApply
		}

		var ids []uuid.UUID
		for _, letter := range r.Letters() {
			ids = append(ids, letter.ID)
		}
		got := map[string]worker.Forecast{}
		r.Must(worker.DryRun(t.Context(), r.Config, domain, ids, func(trial worker.Trial) { got[trial.EventID] = trial.Forecast }))
		if !maps.Equal(got, want) {
			t.Errorf("forecasts are %v, want %v", got, want)
		}
		r.Await(counts{Dead: 12})
		if applied := r.Applied(); len(applied) > 0 {
			t.Errorf("the dry run applied %v", applied)
		}
	})
}
