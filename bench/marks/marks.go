// Package marks holds what the benchmark and its worker must agree on.
package marks

// Flaky ends the id of an event that must fail once.
const Flaky = "~"

// The variables that vary the worker.
const (
	// Handler is PerEvent, FailsOnce, or unset for the settlement domain as it ships.
	Handler = "BENCH_HANDLER"
	// PartnerURL is called for every event, with the event's id as the path.
	PartnerURL = "BENCH_PARTNER_URL"
	// CPUProfile names a file that appears after SIGUSR1.
	CPUProfile = "BENCH_CPU_PROFILE"
)

// The values of Handler.
const (
	PerEvent  = "per-event"
	FailsOnce = "fails-once"
)
