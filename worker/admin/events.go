package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// Sighting says what became of one record.
type Sighting struct {
	EventID   string `json:"event_id"`
	EventType string `json:"event_type"`
	// State is applied, ignored, or the state of its row in the inbox.
	State       string `json:"state"`
	Explanation string `json:"explanation"`
	// An id that was imported from another consumer has no position.
	Topic     string     `json:"topic,omitempty"`
	Partition *int32     `json:"partition,omitempty"`
	Offset    *int64     `json:"offset,omitempty"`
	AppliedAt *time.Time `json:"applied_at,omitempty"`
	// Letter is its row in the inbox, and WaitsFor the row that holds it up.
	Letter   *uuid.UUID `json:"letter,omitempty"`
	WaitsFor *uuid.UUID `json:"waits_for,omitempty"`
}

// Position is where the record was read, or a dash.
func (s Sighting) Position() string {
	if s.Partition == nil || s.Offset == nil {
		return "-"
	}
	return positionOf(s.Topic, *s.Partition, *s.Offset)
}

// MaxSightings bounds the finished events of a key that are shown, and the waiting ones.
const MaxSightings = 200

const leavesNoTrace = "; it may not have been read yet, or have been ignored or pruned"

// Event says what became of the event with that id, and of other records that carried the id and failed.
func (a *Admin) Event(ctx context.Context, eventID string) ([]Sighting, error) {
	eventID = store.Text(eventID, 2*worker.MaxIDBytes)
	return look(ctx, a, func(q *store.Queries, group layout) ([]Sighting, error) {
		claims, err := q.ClaimOfEvent(ctx, store.ClaimOfEventParams{GroupID: group.ID, EventID: eventID})
		if err != nil {
			return nil, err
		}
		ids, err := q.RowsOfEvent(ctx, store.RowsOfEventParams{GroupID: group.ID, EventID: eventID, MaxRows: MaxSightings})
		if err != nil {
			return nil, err
		}
		if eventID == "" || len(claims)+len(ids) == 0 {
			return nil, refusef(ErrNotFound, "there is no trace of event %q"+leavesNoTrace, eventID)
		}
		return sightings(ctx, q, group, claims, ids)
	})
}

// EventsOfKey says what became of the events of a Kafka key. The key of an applied event is not kept,
// so those are found by their aggregate id, in a scan of processed_events.
func (a *Admin) EventsOfKey(ctx context.Context, key string) ([]Sighting, error) {
	return look(ctx, a, func(q *store.Queries, group layout) ([]Sighting, error) {
		applied, err := q.AppliedOfAggregate(ctx,
			store.AppliedOfAggregateParams{GroupID: group.ID, AggregateID: store.Text(key, 2*worker.MaxIDBytes), MaxRows: MaxSightings})
		if err != nil {
			return nil, err
		}
		ids, err := q.RowsOfKey(ctx, store.RowsOfKeyParams{
			GroupID: group.ID, Key: []byte(key), KeyHash: worker.KeyHash([]byte(key)), PartitionIds: group.partitionIDs(), MaxRows: MaxSightings,
		})
		if err != nil {
			return nil, err
		}
		if key == "" || len(applied)+len(ids) == 0 {
			return nil, refusef(ErrNotFound, "there is no trace of an event with key %q"+leavesNoTrace, key)
		}
		return sightings(ctx, q, group, mapped(applied, func(row store.AppliedOfAggregateRow) store.ClaimOfEventRow { return store.ClaimOfEventRow(row) }), ids)
	})
}

// sightings describes the inbox rows, and the claims that none of them stands for, in the order read.
func sightings(ctx context.Context, q *store.Queries, group layout, claims []store.ClaimOfEventRow, ids []uuid.UUID) ([]Sighting, error) {
	rows, err := group.letters(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	holders, err := group.holdersOf(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	seen := mapped(rows, func(row Letter) Sighting { return sightingOfRow(row, holders[row.ID], group.Group) })
	for _, claim := range claims {
		s := sightingOfClaim(claim, group)
		if !slices.ContainsFunc(seen, func(t Sighting) bool { return t.EventID == s.EventID && t.Position() == s.Position() }) {
			seen = append(seen, s)
		}
	}
	slices.SortStableFunc(seen, func(s, t Sighting) int {
		return cmp.Or(cmp.Compare(s.Topic, t.Topic),
			cmp.Compare(*cmp.Or(s.Partition, new(int32)), *cmp.Or(t.Partition, new(int32))),
			cmp.Compare(*cmp.Or(s.Offset, new(int64)), *cmp.Or(t.Offset, new(int64))))
	})
	return seen, nil
}

func sightingOfClaim(claim store.ClaimOfEventRow, group layout) Sighting {
	s := Sighting{
		EventID: claim.EventID, EventType: claim.EventType, State: string(store.StateApplied), Offset: claim.SourceOffset, AppliedAt: utc(claim.ProcessedAt),
	}
	if claim.PartitionID == nil {
		s.Explanation = "Its id was imported from another consumer."
		return s
	}
	partition := group.partitions[*claim.PartitionID]
	s.Topic, s.Partition, s.Explanation = partition.Topic, &partition.Partition, "Applied at "+moment(claim.ProcessedAt)+"."
	if claim.ProcessedAt == nil {
		s.State, s.Explanation = string(store.StateIgnored), "The handler ignored it, or it was discarded and its letter has been pruned."
	}
	return s
}

func sightingOfRow(row Letter, ahead *Letter, group store.Group) Sighting {
	s := Sighting{
		EventID: row.EventID, EventType: row.EventType, State: string(row.State),
		Topic: row.Topic, Partition: &row.Partition, Offset: &row.Offset, Letter: &row.ID,
	}
	if ahead != nil {
		s.WaitsFor = &ahead.ID
	}
	switch row.State {
	case store.StateHeld:
		s.Explanation = "Waits behind an earlier event of its key."
		if ahead != nil {
			s.Explanation = fmt.Sprintf("Waits behind %s, which is %s (letter %s).", cmp.Or(ahead.EventID, "an undecodable record"), ahead.State, ahead.ID)
		}
	case store.StateReady:
		if s.Explanation = "Runs in its partition's next turn."; group.Paused {
			s.Explanation = "Waits for the group to be resumed."
		}
	case store.StateCalling:
		if s.Explanation = "Waits for an answer from " + row.Partner + "."; group.CallsPaused != nil {
			s.Explanation = "Waits for calls to " + row.Partner + " to be resumed."
		}
	case store.StateRetrying:
		s.Explanation = fmt.Sprintf("Waits for a retry due at %s, after: %s", moment(row.DueAt), row.Error)
	case store.StateDead:
		s.Explanation = fmt.Sprintf("Waits for an operator as %s dead letter %s: %s", row.Class, row.ID, row.Error)
	case store.StateApplied:
		s.AppliedAt, s.Explanation = row.ClosedAt, fmt.Sprintf("Applied at %s, by a replay of dead letter %s.", moment(row.ClosedAt), row.ID)
	case store.StateDiscarded, store.StateDuplicate, store.StateIgnored:
		s.Explanation = fmt.Sprintf("Not applied: dead letter %s was closed as %s at %s.", row.ID, row.State, moment(row.ClosedAt))
	}
	return s
}

func moment(t *time.Time) string { return cmp.Or(t, &time.Time{}).UTC().Format(time.RFC3339) }
