package monitoring

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/onceward/internal/rig"
)

func floodLogger() (log *slog.Logger, flush func(), lines func(with string) int) {
	out := &rig.Log{}
	log, flush = SummariseFloods(slog.New(slog.NewTextHandler(out, nil)))
	return log, flush, func(with string) int { return strings.Count(out.String(), with) }
}

func TestAFloodIsSummarisedAndHidesNoOtherLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, flush, lines := floodLogger()
		for i := range 1000 {
			log.With("trace_id", i).Warn("work waits", "partition", i, "error", fmt.Errorf("read tcp 127.0.0.1:%d: reset", i))
			log.Info("routine")
		}
		log.Warn("work waits", "error", "disk full")
		if lines(`msg="work waits"`) != floodBurst+1 || lines("disk full") != 1 || lines("routine") != 1000 || lines("left out") != 0 {
			t.Fatalf("%d warnings and %d routine lines passed", lines(`msg="work waits"`), lines("routine"))
		}

		time.Sleep(floodWindow + time.Second)
		if lines(`line="work waits" count=980 within=1m0s error="read tcp`) != 1 || lines("left out") != 1 {
			t.Fatal("want one summary at the end of the window, with no further line to prompt it")
		}

		for range floodBurst + 3 {
			log.Warn("work waits", "error", "read tcp 127.0.0.1:1: reset")
		}
		flush()
		if lines(`msg="work waits"`) != 2*floodBurst+1 || lines("count=3 ") != 1 {
			t.Fatal("want a new burst in the new window, and its summary on flush")
		}
	})
}

func TestAFloodOfDifferentErrorsIsBoundedToo(t *testing.T) {
	log, flush, lines := floodLogger()
	for i := range 1000 {
		log.Error("failed", "error", strings.Repeat("x", i))
	}
	flush()
	if passed := lines("msg=failed"); passed != maxFloods+floodBurst || lines(fmt.Sprint("count=", 1000-passed)) != 1 {
		t.Fatalf("%d lines passed, and the summary should count the rest", passed)
	}
}
