package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// errClaimRace says that the constraint refused an id. The batch runs again, and looks before it writes.
var errClaimRace = errors.New("another transaction claimed an id first")

// claim writes a processed_events row for the first copy of each id, and settles the other copies.
// The unique constraint decides who is first; looking beforehand only saves a rollback.
func (t *turn) claim(ctx context.Context, held map[line]bool) error {
	if err := t.skipCounted(ctx); err != nil {
		return err
	}
	wanting := make([]*item, 0, len(t.items))
	var variants []*item
	for _, it := range t.items {
		switch {
		case it.outcome != outcomeOpen || !it.decoded || it.decodeFailure != nil:
		case !it.claimed:
			wanting = append(wanting, it)
		case it.row.EditedValue != nil:
			variants = append(variants, it)
		}
	}
	// Two batches that inserted the same ids in different orders would deadlock.
	SortByID(wanting, func(it *item) string { return it.facts.id })
	known, err := t.knownClaims(ctx, wanting)
	if err != nil {
		return err
	}

	version := t.engine.spec.ContentVersion
	rows := make([]store.InsertClaimsParams, 0, len(wanting))
	for _, it := range wanting {
		for len(known) > 0 && known[0].EventID < it.facts.id {
			known = known[1:]
		}
		var first store.FindClaimsRow
		taken := len(known) > 0 && known[0].EventID == it.facts.id
		if taken {
			first = known[0]
		}
		if last := len(rows) - 1; last >= 0 && rows[last].EventID == it.facts.id {
			first, taken = store.FindClaimsRow{Content: rows[last].Content, ContentVersion: version}, true
		}
		switch {
		case it.reread && (taken || t.pastHorizon(it)):
			it.outcome = outcomeNone
		case taken && (first.Content == nil || first.ContentVersion != version || bytes.Equal(first.Content, it.digest[:])):
			it.outcome = outcomeDuplicate
		case taken:
			variants = append(variants, it)
		case t.pastHorizon(it):
			it.verdict = tooOld(*t.horizon)
		default:
			it.claimed = true
			it.markedProcessed = it.verdict == nil && (len(held) == 0 || !it.inLine() || !held[it.line()])
			rows = append(rows, t.claimRow(it))
		}
	}

	if len(rows) > 0 {
		if _, err := t.queries.InsertClaims(ctx, rows); sqlState(err) == stateNotUnique {
			t.engine.sinceKnownID.Store(0)
			return errClaimRace
		} else if err != nil {
			return fmt.Errorf("claiming ids: %w", err)
		}
	}
	return t.claimVariants(ctx, variants)
}

func (t *turn) claimRow(it *item) store.InsertClaimsParams {
	row := store.InsertClaimsParams{
		GroupID: t.engine.groupID, EventID: it.facts.id, AggregateID: it.facts.aggregateID, EventType: it.facts.eventType,
		Content: it.digest[:], ContentVersion: t.engine.spec.ContentVersion,
		PartitionID: &it.part.id, SourceOffset: &it.record.Offset,
	}
	if it.markedProcessed {
		row.ProcessedAt = &t.now
	}
	if !it.facts.time.IsZero() {
		row.EventTime = &it.facts.time
	}
	return row
}

// knownClaims looks the ids up, unless a large batch in a stream long free of duplicates can do without.
// The rows are sorted by id.
func (t *turn) knownClaims(ctx context.Context, wanting []*item) ([]store.FindClaimsRow, error) {
	const cleanRun = 20_000
	streak := &t.engine.sinceKnownID
	likelyNew := streak.Add(int64(len(wanting))) > cleanRun && len(wanting) >= firstBatch &&
		!slices.ContainsFunc(wanting, func(it *item) bool { return it.reread || it.row != nil || t.pastHorizon(it) })
	if len(wanting) == 0 || likelyNew {
		return nil, nil
	}
	rows, err := t.queries.FindClaims(ctx, store.FindClaimsParams{EventIds: eventIDs(wanting), GroupID: t.engine.groupID})
	if err != nil {
		return nil, fmt.Errorf("looking up ids: %w", err)
	}
	if len(rows) > 0 {
		streak.Store(0)
	}
	SortByID(rows, func(row store.FindClaimsRow) string { return row.EventID })
	return rows, nil
}

// claimVariants records other contents of known ids. The first copy of each is a conflict, and later ones
// are its duplicates. An edited event records its content too, and goes on.
func (t *turn) claimVariants(ctx context.Context, items []*item) error {
	if len(items) == 0 {
		return nil
	}
	params := store.ClaimVariantsParams{GroupID: t.engine.groupID, EventIds: eventIDs(items)}
	for _, it := range items {
		params.Contents = append(params.Contents, it.digest[:])
		params.InboxIds = append(params.InboxIds, it.ensureInboxID())
	}
	rows, err := t.queries.ClaimVariants(ctx, params)
	if err != nil {
		return fmt.Errorf("recording conflicts: %w", err)
	}
	first := make(map[uuid.UUID]bool, len(rows))
	for _, row := range rows {
		first[row.InboxID] = true
	}
	for _, it := range items {
		switch {
		case it.claimed:
		case first[it.inboxID]:
			it.outcome = outcomeConflict
			conflict := newFailure(kindConflict, "conflict", fmt.Sprintf("event id %q was first seen with other content", it.facts.id))
			it.fate = t.engine.rules.fateOf(conflict, it.failuresSoFar(), false)
		default:
			it.outcome = outcomeDuplicate
		}
	}
	return nil
}

// skipCounted sets aside positions that hold no record, and those read before that have nothing new to give.
// One that is read again goes on only if it was ignored then and is an unseen event now.
func (t *turn) skipCounted(ctx context.Context) error {
	for _, share := range t.shares {
		again := map[int64]*item{}
		params := store.ParkedOffsetsParams{PartitionID: share.part.id, Generation: share.part.generation}
		for _, it := range share.items {
			switch {
			case it.positionOnly || (it.reread && (it.decodeFailure != nil || !it.decoded)):
				it.outcome = outcomeNone
			case it.reread:
				again[it.record.Offset] = it
				params.Offsets = append(params.Offsets, it.record.Offset)
			}
		}
		if len(again) == 0 {
			continue
		}
		parked, err := t.queries.ParkedOffsets(ctx, params)
		if err != nil {
			return fmt.Errorf("looking up positions: %w", err)
		}
		for _, offset := range parked {
			again[offset].outcome = outcomeNone
		}
	}
	return nil
}

// pastHorizon reports whether retention may have removed the event's id. An operator's edit vouches for it.
func (t *turn) pastHorizon(it *item) bool {
	return t.horizon != nil && it.facts.time.Before(*t.horizon) && (it.row == nil || it.row.EditedValue == nil)
}

func tooOld(horizon time.Time) *failure {
	return newFailure(kindPermanent, "too old", "the event has no time or is older than the ids kept, which start at "+
		horizon.UTC().Format(time.RFC3339)+", so it may have been applied already")
}

func (it *item) ensureInboxID() uuid.UUID {
	if it.inboxID == uuid.Nil {
		it.inboxID = uuid.Must(uuid.NewV7())
	}
	return it.inboxID
}

func eventIDs(items []*item) []string {
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = it.facts.id
	}
	return ids
}
