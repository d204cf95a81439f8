package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/notice"
)

// The states of a part of a run.
const (
	partPlanned = "planned"
	partQueued  = "queued"
	partSettled = "settled"
	partDropped = "dropped" // the run was halted first
)

// entry is a letter of a part. Its outcome is empty until it is final; from then on the entry
// needs nothing from the inbox, where the letter may be replayed again or pruned.
type entry struct {
	Letter   uuid.UUID     `json:"l"`
	Version  int32         `json:"v,omitempty"`
	Outcome  LetterOutcome `json:"o,omitempty"`
	EventID  string        `json:"e,omitempty"`
	Amount   int64         `json:"a,omitempty"`
	Currency string        `json:"c,omitempty"`
	Note     string        `json:"n,omitempty"`
}

func entryLetter(e entry) uuid.UUID { return e.Letter }

// part is a part of a run whose lock is held.
type part struct {
	store.RunPart
	group   int16
	entries []entry
	// changed: an entry differs from what is stored.
	changed bool
}

func loadPart(ctx context.Context, q *store.Queries, run store.RunRow, number int32) (*part, error) {
	row, err := q.LoadRunPart(ctx, store.LoadRunPartParams{RunID: run.ID, Number: number})
	if err != nil {
		return nil, err
	}
	p := &part{RunPart: row, group: run.GroupID}
	return p, json.Unmarshal(row.Entries, &p.entries)
}

// queuePart replays those of a part's letters that are still as they were picked.
func (a *Admin) queuePart(ctx context.Context, q *store.Queries, group layout, p *part) error {
	partition := group.partitions[p.PartitionID]
	picks := mapped(p.entries, func(e entry) pick { return pick{id: e.Letter, version: e.Version} })
	ids, skipped, err := lockUnchanged(ctx, q, partition, picks, whyNotReplay)
	if err != nil {
		return err
	}
	for _, s := range skipped {
		e := &p.entries[slices.IndexFunc(p.entries, func(e entry) bool { return e.Letter == s.ID })]
		e.Outcome, e.Note, p.changed = OutcomeExcluded, s.Why, true
	}
	if len(ids) > 0 {
		if err := q.InsertRunFollowers(ctx, store.InsertRunFollowersParams{RunID: p.RunID, Part: p.Number, PartitionID: p.PartitionID, Ids: ids}); err != nil {
			return err
		}
		if err := a.queue(ctx, q, partition, ids, p.RunID); err != nil {
			return err
		}
		p.LastLetter = &ids[len(ids)-1]
	}
	return p.save(ctx, q, store.UpdateRunPartParams{Running: int32(len(ids))}) //nolint:gosec // A part is small.
}

// replayTopic refuses other settings than the workers': the records would go to a topic that may not exist.
func (a *Admin) replayTopic(ctx context.Context, q *store.Queries, partition store.Partition) (string, error) {
	topic := a.cfg.RetryTopicOf(partition.Topic, 0)
	bound, err := q.BoundTopics(ctx, partition.GroupID)
	if err == nil && !slices.Contains(bound, topic) {
		err = fmt.Errorf("group %s does not read %s; use the workers' ONCEWARD_RETRY_TOPIC and ONCEWARD_RETRY_SCHEDULE", a.cfg.Group, topic)
	}
	return topic, err
}

// queue makes letters ready to run, and announces each on the retry topic.
func (a *Admin) queue(ctx context.Context, q *store.Queries, partition store.Partition, ids []uuid.UUID, run uuid.UUID) error {
	topic, err := a.replayTopic(ctx, q, partition)
	if err != nil {
		return err
	}
	rows, err := q.ReplayLetters(ctx, store.ReplayLettersParams{Ids: ids, RunID: run})
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(r, s store.InboxRow) int { return cmp.Compare(r.Place, s.Place) })
	origin := notice.Origin{Group: a.cfg.Group, Topic: partition.Topic, Partition: partition.Partition}
	notices := make([]store.InsertOutboxParams, len(rows))
	for i := range rows {
		notices[i] = notice.Of(&rows[i], origin, topic)
	}
	_, err = q.InsertOutbox(ctx, notices)
	return err
}

// settle reads from the inbox what has become of the part's letters.
func (p *part) settle(ctx context.Context, q *store.Queries) error {
	var ids []uuid.UUID
	for _, e := range p.entries {
		if e.Outcome == "" {
			ids = append(ids, e.Letter)
		}
	}
	rows, err := q.ReplayedLetters(ctx, ids)
	if err != nil {
		return err
	}
	byID := make(map[uuid.UUID]*store.ReplayedLettersRow, len(rows))
	for i := range rows {
		byID[rows[i].ID] = &rows[i]
	}
	var counts store.UpdateRunPartParams
	for i := range p.entries {
		e := &p.entries[i]
		if e.Outcome != "" {
			continue
		}
		row := byID[e.Letter]
		if row == nil {
			e.Outcome, e.Note, p.changed = OutcomeExcluded, "it was replayed, but retention removed it before its outcome was recorded", true
			continue
		}
		switch e.Outcome = outcomeOf(row, p.RunID); {
		case e.Outcome != "":
			e.EventID, e.Amount, e.Currency, p.changed = row.EventID, row.Amount, row.Currency, true
		case row.Blocked:
			counts.Blocked++
		case row.State == store.StateRetrying && row.Attempts > 0:
			counts.Retrying++
		default:
			counts.Running++
		}
	}
	return p.save(ctx, q, counts)
}

// outcomeOf is empty while the letter is on its way. Only a dead letter can be discarded or
// replayed anew, so either shows that this run's try has failed.
func outcomeOf(row *store.ReplayedLettersRow, run uuid.UUID) LetterOutcome {
	switch {
	case row.RunID == nil || *row.RunID != run || row.State == store.StateDead || row.State == store.StateDiscarded:
		return OutcomeFailed
	case row.State == store.StateApplied:
		return OutcomeApplied
	case row.State == store.StateDuplicate:
		return OutcomeDuplicate
	case row.State == store.StateIgnored:
		return OutcomeIgnored
	}
	return ""
}

// save adds the entries that are final, and what they have released, to the counts of those that are not.
func (p *part) save(ctx context.Context, q *store.Queries, u store.UpdateRunPartParams) error {
	var moved, movedByReleased Money
	followed := store.SumRunFollowersParams{GroupID: p.group, RunID: p.RunID, Part: p.Number}
	counters := map[LetterOutcome]*int32{
		OutcomeApplied: &u.Applied, OutcomeDuplicate: &u.Duplicate, OutcomeIgnored: &u.Ignored, OutcomeFailed: &u.Failed, OutcomeExcluded: &u.Excluded,
	}
	for _, e := range p.entries {
		if e.Outcome == "" {
			continue
		}
		if *counters[e.Outcome]++; e.Outcome != OutcomeFailed && e.Outcome != OutcomeExcluded {
			followed.Passed = append(followed.Passed, e.Letter)
		}
		if e.Outcome == OutcomeApplied {
			moved.add(e.Currency, big.NewInt(e.Amount))
		}
	}
	followers, err := q.SumRunFollowers(ctx, followed)
	if err != nil {
		return err
	}
	for _, row := range followers {
		u.Released, u.Running = u.Released+row.Released, u.Running+int32(row.Running) //nolint:gosec // A line has one row running.
		movedByReleased.addSum(row.Currency, row.Amount)
	}

	u.RunID, u.Number, u.LastLetter, u.State = p.RunID, p.Number, p.LastLetter, partQueued
	if u.Running+u.Retrying+u.Blocked == 0 {
		u.State = partSettled
		if err := q.DeleteRunFollowers(ctx, store.DeleteRunFollowersParams{RunID: p.RunID, Part: p.Number}); err != nil {
			return err
		}
	}
	encode := func(v any) string {
		encoded, failure := json.Marshal(v)
		err = errors.Join(err, failure)
		return string(encoded)
	}
	if u.Moved, u.MovedByReleased = encode(moved), encode(movedByReleased); p.changed {
		u.Entries = new(encode(p.entries))
	}
	if err != nil {
		return err
	}
	return q.UpdateRunPart(ctx, u)
}
