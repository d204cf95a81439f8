// Package heapfloor makes Go collect a small heap less often. A busy worker holds a few batches and replaces
// them several times a second, and would spend a quarter of its time collecting. A higher GOGC alone
// would multiply the memory of a worker that holds large records.
package heapfloor

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// floor is how far the heap may grow before it is collected, unless nearly all of that is in use.
const floor = 100 << 20

// growthPercent is the GOGC that lets a heap with that much in use reach the floor.
func growthPercent(liveBytes uint64) int {
	// The least keeps collections apart, and the most keeps an idle worker small.
	const least, most, goDefault = 50, 400, 100
	if liveBytes > floor {
		return goDefault
	}
	toFloor := int(100*floor/max(liveBytes, 1)) - 100 //nolint:gosec // The quotient fits.
	return min(max(toFloor, least), most)
}

// Keep sets GOGC to growthPercent after each collection until ctx ends, unless the user has set it.
func Keep(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
	// The next collection frees this, and so calls back.
	runtime.AddCleanup(new(*byte), Keep, ctx)
}
