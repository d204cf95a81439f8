package admin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// EditState says whether an edit is the one that runs.
type EditState string

// The states of an edit.
const (
	EditPending    EditState = "pending" // waits for a second operator; the letter cannot be replayed meanwhile
	EditActive     EditState = "active"
	EditSuperseded EditState = "superseded"
	EditRejected   EditState = "rejected"
)

// MaxEditBytes bounds an edited payload.
const MaxEditBytes = maxLineBytes

// Edit is a payload that an operator put forward in place of a dead letter's.
type Edit struct {
	ID         uuid.UUID  `json:"id"`
	Letter     uuid.UUID  `json:"letter"`
	State      EditState  `json:"state"`
	At         time.Time  `json:"at"`
	Operator   string     `json:"operator"`
	Reason     string     `json:"reason"`
	Value      Bytes      `json:"value"`
	Reviewer   string     `json:"reviewer,omitempty"`
	ReviewedAt *time.Time `json:"reviewed_at,omitempty"`
}

func editOf(row store.EditRow) Edit {
	return Edit{row.ID, row.LetterID, EditState(row.State), row.At.UTC(), row.Operator, row.Reason, row.Value, row.Reviewer, utc(row.ReviewedAt)}
}

// EditRequest asks for another payload to run in place of a dead letter's.
type EditRequest struct {
	Letter uuid.UUID
	// Version is the Detail.Version that the operator saw.
	Version int64
	Value   []byte
	Reason  string
}

// Edit stores a payload that the domain's decoder accepts. The original is kept. A named operator's edit is
// pending until another approves it; anyone else's is in force at once.
func (a *Admin) Edit(ctx context.Context, service worker.Service, request EditRequest) (Edit, error) {
	if err := cmp.Or(a.mayAct(), RequireReason(request.Reason)); err != nil {
		return Edit{}, err
	}
	if len(request.Value) == 0 || len(request.Value) > MaxEditBytes {
		return Edit{}, inputErrorf("an edited payload has from 1 byte to %d MiB", MaxEditBytes>>20)
	}
	var row store.InboxRow
	partition, err := look(ctx, a, func(q *store.Queries, group layout) (_ store.Partition, err error) {
		row, err = loadLetter(ctx, q, group, request.Letter)
		return group.partitions[row.PartitionID], err
	})
	if err != nil {
		return Edit{}, err
	}
	if why := ScopeOpen.whyNot(store.PickLettersRow{State: row.State}); why != "" {
		return Edit{}, refusef(ErrChanged, "cannot edit %s: %s", row.ID, why)
	}
	if int64(row.Version) != request.Version {
		return Edit{}, refusef(ErrChanged, "cannot edit %s: %s", row.ID, changedMeanwhile+otherVersion)
	}
	if err := a.checkEdit(ctx, service, partition, row, request.Value); err != nil {
		return Edit{}, err
	}
	params := store.InsertEditParams{
		ID: uuid.Must(uuid.NewV7()), LetterID: row.ID, State: string(EditActive), Value: request.Value,
		Operator: store.Text(a.operator, worker.MaxIDBytes), Reason: store.Text(request.Reason, maxReasonBytes),
	}
	// An edit that has been sent for approval cannot be got round by making it again without a name.
	if a.role != "" || row.EditPending {
		params.State = string(EditPending)
	}
	return a.changeEdits(ctx, partition, row, ActionEdit, request.Reason, func(q *store.Queries) (store.EditRow, error) {
		return q.InsertEdit(ctx, params)
	})
}

func (a *Admin) checkEdit(ctx context.Context, service worker.Service, partition store.Partition, row store.InboxRow, value []byte) error {
	if bytes.Equal(value, Record{Value: row.Value, EditedValue: row.EditedValue}.Payload()) {
		return InputError("the payload is unchanged")
	}
	record := worker.Record{
		Topic: partition.Topic, TopicID: partition.TopicID, Partition: partition.Partition, Offset: row.SourceOffset,
		Timestamp: time.UnixMilli(row.TimestampMs), Key: row.Key, Value: value, Headers: store.JoinHeaders(row.HeaderKeys, row.HeaderValues),
	}
	eventID, err := worker.Inspect(ctx, a.cfg, service, record)
	if err != nil {
		return cmp.Or(ctx.Err(), inputErrorf("the decoder refuses the edit: %v", err))
	}
	fixedID := row.EventID
	if !row.Claimed {
		if row.ErrorClass == string(worker.ClassConflict) {
			return nil
		}
		// The original may get as far as its id, though it does not decode.
		record.Value = row.Value
		fixedID, _ = worker.Inspect(ctx, a.cfg, service, record)
	}
	if fixedID != "" && eventID != fixedID {
		return inputErrorf("the event id must stay %q: under another, the same event could be applied twice", fixedID)
	}
	return nil
}

// Approve puts a pending edit in force. It takes a named operator other than the edit's author.
func (a *Admin) Approve(ctx context.Context, editID uuid.UUID, reason string) (Edit, error) {
	return a.review(ctx, editID, EditActive, ActionApprove, reason)
}

// Reject drops a pending edit, which its author may do too. The letter can then be replayed as it was before.
func (a *Admin) Reject(ctx context.Context, editID uuid.UUID, reason string) (Edit, error) {
	return a.review(ctx, editID, EditRejected, ActionReject, reason)
}

func (a *Admin) review(ctx context.Context, editID uuid.UUID, verdict EditState, action Action, reason string) (Edit, error) {
	if err := a.mayAct(); err != nil {
		return Edit{}, err
	}
	var edit store.FindEditRow
	var row store.InboxRow
	partition, err := look(ctx, a, func(q *store.Queries, group layout) (_ store.Partition, err error) {
		if edit, err = q.FindEdit(ctx, editID); errors.Is(err, pgx.ErrNoRows) {
			err = refusef(ErrNotFound, "there is no edit %s; `onceward dlq show` lists a letter's edits with their ids", editID)
		} else if err == nil {
			row, err = loadLetter(ctx, q, group, edit.LetterID)
		}
		return group.partitions[row.PartitionID], err
	})
	switch {
	case err != nil:
		return Edit{}, err
	case EditState(edit.State) != EditPending:
		return Edit{}, refusef(ErrChanged, "edit %s is not pending but %s", editID, edit.State)
	case verdict == EditActive && a.role == "":
		return Edit{}, refusef(ErrForbidden, "only a named operator can approve an edit; set ONCEWARD_OPERATORS and ONCEWARD_TOKEN")
	case verdict == EditActive && strings.EqualFold(edit.Operator, a.operator):
		return Edit{}, refusef(ErrForbidden, "%s made this edit, so another operator must approve it", edit.Operator)
	}
	return a.changeEdits(ctx, partition, row, action, reason, func(q *store.Queries) (store.EditRow, error) {
		return q.ReviewEdit(ctx, store.ReviewEditParams{ID: editID, State: string(verdict), Reviewer: store.Text(a.operator, worker.MaxIDBytes)})
	})
}

// changeEdits writes one edit of a letter that is still as it was seen, and brings the letter into line with it.
func (a *Admin) changeEdits(ctx context.Context, partition store.Partition, seen store.InboxRow, action Action, reason string,
	write func(*store.Queries) (store.EditRow, error),
) (Edit, error) {
	var edit store.EditRow
	err := a.inTx(ctx, func(q *store.Queries) error {
		_, skipped, err := lockUnchanged(ctx, q, partition, []pick{{id: seen.ID, version: seen.Version}}, ScopeOpen.whyNot)
		if err != nil {
			return err
		}
		if len(skipped) > 0 {
			return refusef(ErrChanged, "nothing was done to %s, as %s", seen.ID, skipped[0].Why)
		}
		if edit, err = write(q); err != nil {
			return err
		}
		mark := store.MarkEditedParams{ID: seen.ID, Pending: EditState(edit.State) == EditPending}
		if EditState(edit.State) == EditActive {
			mark.Value = edit.Value
		}
		if err := q.MarkEdited(ctx, mark); err != nil {
			return err
		}
		if err := q.SupersedeEdits(ctx, store.SupersedeEditsParams{LetterID: seen.ID, ByEdit: edit.ID, State: edit.State}); err != nil {
			return err
		}
		// The trail cannot be erased, so it gets a digest and no payload.
		return a.record(ctx, q, action, reason, map[string]any{
			"letter": seen.ID, "edit": edit.ID, "event": seen.EventID, "state": edit.State,
			"position": positionOf(partition.Topic, partition.Partition, seen.SourceOffset), "sha256": fmt.Sprintf("%x", sha256.Sum256(edit.Value)),
		})
	})
	if err != nil {
		return Edit{}, err
	}
	return editOf(edit), nil
}
