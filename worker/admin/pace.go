package admin

import "example.com/onceward/store"

// How fast a run goes, and when it gives up. Nothing in this file does I/O.
const (
	// A run starts with firstWindow letters on their way, and may have windowGrowth more for each that has passed.
	firstWindow  = 100
	windowGrowth = 10
	maxWindow    = 20_000
	// minTried letters must have come back before a run judges itself.
	minTried = 20
)

// tally is the sum of a run's parts.
type tally store.SumRunRow

// partSize starts small, so that the first window spans partitions, and keeps a limited rate smooth.
func partSize(before int, rate float64) int {
	size := chunkRows
	if before < firstWindow {
		size = min(firstWindow/10, firstWindow-before)
	} else if before < 4*chunkRows {
		size = before / 4
	}
	if rate > 0 {
		size = min(size, max(int(rate/5), 1))
	}
	return size
}

// verdicts counts the letters that have come back. One that is being retried has failed so far.
func (t tally) verdicts() (passed, failed int64) {
	return t.Applied + t.Duplicate + t.Ignored, t.Failed + t.Retrying
}

func (t tally) hasRoomFor(letters int32, keepGoing bool) bool {
	if !keepGoing && t.inDoubt() {
		return false
	}
	window := int64(maxWindow)
	if passed, _ := t.verdicts(); !keepGoing {
		window = min(firstWindow+windowGrowth*passed, maxWindow)
	}
	return t.Running == 0 || t.Running+int64(letters) <= window
}

// inDoubt: most of what has come back has failed. Nothing more is queued until the rest decides it.
func (t tally) inDoubt() bool {
	passed, failed := t.verdicts()
	return passed+failed >= minTried && failed > passed
}

// mostlyFails holds only if the letters on their way cannot turn it, as failures often come back first.
func (t tally) mostlyFails() bool {
	passed, failed := t.verdicts()
	return t.Planned > 0 && t.inDoubt() && failed > passed+t.Running
}

// isOver does not wait for blocked letters, nor for the retries of a run that was halted.
func (t tally) isOver(state RunState) bool {
	return t.Planned == 0 && t.Running == 0 && (t.Retrying == 0 || state != RunRunning)
}
