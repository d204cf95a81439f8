package admin

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// Action names a kind of row in onceward_audit.
type Action string

// The recorded actions.
const (
	ActionBind        Action = "bind"
	ActionSend        Action = "send"
	ActionReplay      Action = "replay"
	ActionDiscard     Action = "discard"
	ActionMove        Action = "move-offsets"
	ActionAcceptGap   Action = "accept-gap"
	ActionPause       Action = "pause"
	ActionResume      Action = "resume"
	ActionResumeCalls Action = "resume-calls"
)

const maxReasonBytes = 4096

// record appends to the audit trail. q must be the action's own transaction; detail is stored as JSON.
func (a *Admin) record(ctx context.Context, q *store.Queries, action Action, reason string, detail any) error {
	id, err := uuid.NewV7()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(detail)
	if err != nil {
		return err
	}
	return q.InsertAudit(ctx, store.InsertAuditParams{
		ID: id, GroupName: a.cfg.Group, Operator: store.Text(a.operator, worker.MaxIDBytes),
		Action: string(action), Reason: store.Text(reason, maxReasonBytes), Detail: string(encoded),
	})
}

// RequireReason refuses a blank reason. Actions that lose or skip events call it.
func RequireReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return InputError("say why with --reason TEXT; it goes into the audit trail")
	}
	return nil
}
