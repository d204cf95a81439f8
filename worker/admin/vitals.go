package admin

import (
	"context"
	"time"

	"example.com/onceward/store"
	"example.com/onceward/worker"
	"example.com/onceward/worker/relay"
)

// A dead letter is recent for RecentWindow after it first died. At most maxRecent are counted.
const (
	RecentWindow = 5 * time.Minute
	maxRecent    = 1000
)

// Vitals are the figures to alert on. They describe the whole group, whichever process reads them.
type Vitals struct {
	Counts
	Paused, CallsPaused bool
	// RecentLetters counts open dead letters that are recent.
	RecentLetters map[worker.Class]int64
	// OldestLetter is the time since the oldest open dead letter first died. A replay that fails does not reset it.
	OldestLetter time.Duration
	// OldestDue is how long the most overdue outbox record has waited for Kafka.
	OldestDue time.Duration
	// Partitions lack their lag if KafkaError is set.
	Partitions []PartitionOffsets
	KafkaError error
}

// Vitals reads counters and the ends of indexes, so its cost does not grow with any table.
// It waits for each of Postgres and Kafka as long as patience, and fails only for Postgres.
func (a *Admin) Vitals(ctx context.Context, patience time.Duration) (Vitals, error) {
	forPostgres, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	group, rows, err := a.partitions(forPostgres)
	if err != nil {
		return Vitals{}, err
	}
	vitals := Vitals{
		Counts: countsOf(rows...), Paused: group.Paused, CallsPaused: group.CallsPaused != nil, RecentLetters: map[worker.Class]int64{},
	}
	err = store.InTx(forPostgres, a.pool, store.Brief, func(q *store.Queries) error {
		seconds, err := q.OldestLetterSeconds(forPostgres, group.ID)
		if err != nil {
			return err
		}
		vitals.OldestLetter = time.Duration(seconds * float64(time.Second))
		recent, err := q.RecentLettersByClass(forPostgres,
			store.RecentLettersByClassParams{GroupID: group.ID, WithinMs: RecentWindow.Milliseconds(), MaxRows: maxRecent})
		for _, row := range recent {
			vitals.RecentLetters[worker.Class(row.ErrorClass)] = row.Letters
		}
		return err
	})
	if err != nil {
		return Vitals{}, err
	}
	if vitals.OldestDue, err = relay.OldestDue(forPostgres, a.pool); err != nil {
		return Vitals{}, err
	}

	forKafka, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	vitals.Partitions, vitals.KafkaError = a.offsetsOf(forKafka, rows)
	return vitals, nil
}
