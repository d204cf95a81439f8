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

const (
	// floor is how far the heap may grow before it is collected, however little of it is in use.
	floor = 112 << 20
	// Go's own setting is the least growth. The most keeps an idle worker small.
	leastGrowthPercent, mostGrowthPercent = 100, 400
)

// growthPercent is the GOGC that lets a heap with that much in use reach the floor.
func growthPercent(liveBytes uint64) int {
	toFloor := int(100*floor/max(liveBytes, 1)) - 100 //nolint:gosec // The quotient fits.
	return min(max(toFloor, leastGrowthPercent), mostGrowthPercent)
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
