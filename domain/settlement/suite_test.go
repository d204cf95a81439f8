package settlement

import (
	"testing"

	"example.com/onceward/worker/workertest"
)

func TestSamplesSurviveDuplicatesAndFailures(t *testing.T) {
	t.Parallel()
	workertest.Run(t, New,
		workertest.Setting("settlement-topic", "settlement.events"),
		workertest.Without("ledger_entries.entry_id", "ledger_entries.recorded_at"))
}
