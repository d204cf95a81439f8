package admin

import (
	"context"
	"time"

	"example.com/onceward/store"
)

// Counts say what became of the records that were read. Each position counts once.
type Counts struct {
	Read      int64 `json:"read"`
	Applied   int64 `json:"applied"`
	Duplicate int64 `json:"duplicate"`
	Ignored   int64 `json:"ignored"`
	// Waiting includes Held.
	Waiting   int64 `json:"waiting"`
	Held      int64 `json:"held"`
	Dead      int64 `json:"dead"`
	Discarded int64 `json:"discarded"`
}

// countsOf adds up main partitions. A retry record only wakes an event that has been counted.
func countsOf(rows ...store.Partition) Counts {
	var c Counts
	for _, row := range rows {
		if row.IsRetry {
			continue
		}
		c.Read += row.Read
		c.Applied += row.Applied
		c.Duplicate += row.Duplicate
		c.Ignored += row.Ignored
		c.Waiting += row.Waiting
		c.Held += row.Held
		c.Dead += row.Dead
		c.Discarded += row.Discarded + row.PrunedDiscarded
	}
	return c
}

// Status is how a group stands.
type Status struct {
	Group  string `json:"group"`
	Paused bool   `json:"paused"`
	// Pause is the action that paused the group, while it is paused.
	Pause *PauseNote `json:"pause,omitempty"`
	// CallsPaused says why partner calls wait for an operator.
	CallsPaused string `json:"calls_paused,omitempty"`
	Counts
	// Lag is the sum over the main partitions. It is nil, and KafkaError says why, if Kafka did not answer.
	Lag        *int64             `json:"lag"`
	KafkaError string             `json:"kafka_error,omitempty"`
	Outbox     Outbox             `json:"outbox"`
	Partitions []PartitionOffsets `json:"partitions"`
}

// PauseNote says who paused a group, when and why.
type PauseNote struct {
	At       time.Time `json:"at"`
	Operator string    `json:"operator"`
	Reason   string    `json:"reason"`
}

// Outbox describes the records on their way to Kafka, of every group in the database.
type Outbox struct {
	Records          int64   `json:"records"`
	Due              int64   `json:"due"`
	Refused          int64   `json:"refused"`
	OldestDueSeconds float64 `json:"oldest_due_seconds"`
	// Refusal is one of Kafka's reasons, if it has refused any.
	Refusal string `json:"refusal,omitempty"`
}

// Drained reports that every record has been read, no event waits and the outbox is empty.
// An event held behind a dead letter counts as waiting.
func (s Status) Drained() bool {
	return s.Lag != nil && *s.Lag == 0 && s.Waiting == 0 && s.Outbox.Records == 0
}

// Status reads the group's counters, so it is cheap however many events there are.
// It fails only for Postgres; see Status.KafkaError.
func (a *Admin) Status(ctx context.Context) (Status, error) {
	group, rows, err := a.partitions(ctx)
	if err != nil {
		return Status{}, err
	}
	q := store.New(a.pool)
	outbox, err := q.SurveyOutbox(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Group: group.Name, Paused: group.Paused, Counts: countsOf(rows...), Outbox: Outbox(outbox)}
	if group.CallsPaused != nil {
		status.CallsPaused = *group.CallsPaused
	}
	if group.Paused {
		notes, err := q.LatestAudit(ctx, store.LatestAuditParams{GroupName: group.Name, Action: string(ActionPause)})
		if err != nil {
			return Status{}, err
		}
		if len(notes) > 0 {
			status.Pause = new(PauseNote(notes[0]))
		}
	}

	if status.Partitions, err = a.offsetsOf(ctx, rows); err != nil {
		status.KafkaError = err.Error()
		return status, ctx.Err()
	}
	status.Lag = new(int64)
	for _, partition := range status.Partitions {
		if !partition.Retry && partition.Lag != nil {
			*status.Lag += *partition.Lag
		}
	}
	return status, nil
}
