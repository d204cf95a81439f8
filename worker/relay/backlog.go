package relay

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/store"
)

// questionTimeout bounds a question to a Postgres that has gone silent.
const questionTimeout = 10 * time.Second

// head is the first row of a topic.
type head = store.OutboxHeadsRow

func readHeads(ctx context.Context, db *pgxpool.Pool) (heads []head, err error) {
	ctx, cancel := context.WithTimeout(ctx, questionTimeout)
	defer cancel()
	err = store.InTx(ctx, db, store.Brief, func(q *store.Queries) error {
		heads, err = q.OutboxHeads(ctx)
		return err
	})
	return heads, err
}

// OldestDue is how long the most overdue row has been waiting for Kafka, or zero: the figure to alert on.
// A domain's record that Kafka refuses counts from when it was written. The cost does not grow with the backlog.
func OldestDue(ctx context.Context, db *pgxpool.Pool) (time.Duration, error) {
	var oldest time.Duration
	err := store.InTx(ctx, db, store.Brief, func(q *store.Queries) error {
		seconds, err := q.OldestRefusedSeconds(ctx)
		if err != nil {
			return err
		}
		oldest = time.Duration(max(seconds, 0) * float64(time.Second))
		heads, err := q.OutboxHeads(ctx)
		for _, head := range heads {
			oldest = max(oldest, min(head.Now.Sub(head.DueAt), head.Now.Sub(head.CreatedAt)))
		}
		return err
	})
	return oldest, err
}
