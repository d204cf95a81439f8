package heapfloor

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestGrowthFollowsWhatIsInUse(t *testing.T) {
	t.Setenv("GOGC", "")
	Keep(t.Context())
	awaitGrowth := func(least, most uint64) {
		t.Helper()
		gogc := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
			runtime.GC()
			if metrics.Read(gogc); gogc[0].Value.Uint64() >= least && gogc[0].Value.Uint64() <= most {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d to %d", gogc[0].Value.Uint64(), least, most)
	}
	for _, c := range []struct{ held, least, most uint64 }{{floor / 3, 180, 200}, {floor * 3 / 4, 50, 50}, {2 * floor, 100, 100}, {0, 400, 400}} {
		held := make([]byte, c.held)
		awaitGrowth(c.least, c.most)
		runtime.KeepAlive(held)
	}
}
