package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/internal/plaintext"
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
	ActionEdit        Action = "edit"
	ActionApprove     Action = "approve"
	ActionReject      Action = "reject"
	ActionCancel      Action = "cancel-replay"
	ActionEndReplay   Action = "end-replay"
	ActionErase       Action = "erase"
	ActionRetryNow    Action = "retry-now"
	ActionMove        Action = "move-offsets"
	ActionAcceptGap   Action = "accept-gap"
	ActionPause       Action = "pause"
	ActionResume      Action = "resume"
	ActionResumeCalls Action = "resume-calls"
)

const maxReasonBytes = 4096

// AuditEntry is a row of the audit trail, and the value of its record on the audit topic.
type AuditEntry struct {
	ID    uuid.UUID `json:"id"`
	At    time.Time `json:"at"`
	Group string    `json:"group"`
	// Operator is the name that was given or proved by a token. Postgres vouches for DBRole.
	Operator string          `json:"operator"`
	DBRole   string          `json:"db_role"`
	Action   Action          `json:"action"`
	Reason   string          `json:"reason"`
	Detail   json.RawMessage `json:"detail"`
}

func auditEntryOf(row store.AuditRow) AuditEntry {
	return AuditEntry{row.ID, row.At.UTC(), row.GroupName, row.Operator, row.DbRole, Action(row.Action), row.Reason, row.Detail}
}

// Brief is the detail in one line, with long lists given by their length.
func (e AuditEntry) Brief() string {
	const longest = 300
	var fields map[string]json.RawMessage
	if json.Unmarshal(e.Detail, &fields) != nil {
		return plaintext.Shorten(string(e.Detail), longest)
	}
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := string(fields[name])
		var list []json.RawMessage
		if json.Unmarshal(fields[name], &list) == nil && len(list) > 3 {
			value = fmt.Sprintf("(%d)", len(list))
		}
		_ = json.Unmarshal(fields[name], &value) // A text loses its quotes; anything else stays.
		terms = append(terms, name+"="+value)
	}
	return plaintext.Shorten(strings.Join(terms, " "), longest)
}

// AuditFilter narrows the trail down. An empty field matches everything.
type AuditFilter struct {
	Action   Action
	Operator string
}

// Audit lists the trail, newest first.
func (a *Admin) Audit(ctx context.Context, filter AuditFilter, page Page) (Paged[AuditEntry], error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Paged[AuditEntry], error) {
		return pageOf(page, func(rows int32) ([]store.AuditRow, error) {
			return q.ListAudit(ctx, store.ListAuditParams{
				GroupName: group.Name, Before: page.before(), MaxRows: rows,
				Action: store.Text(string(filter.Action), worker.MaxIDBytes), Operator: store.Text(filter.Operator, worker.MaxIDBytes),
			})
		}, auditEntryOf, func(e AuditEntry) uuid.UUID { return e.ID })
	})
}

// record appends to the audit trail, and puts a copy in the outbox. q must be the action's own transaction,
// so that refusing a viewer here undoes whatever the action was. detail is stored as JSON.
func (a *Admin) record(ctx context.Context, q *store.Queries, action Action, reason string, detail any) error {
	encoded, err := json.Marshal(detail)
	if err = cmp.Or(a.mayAct(), err); err != nil {
		return err
	}
	row, err := q.InsertAudit(ctx, store.InsertAuditParams{
		ID: uuid.Must(uuid.NewV7()), GroupName: a.cfg.Group, Operator: store.Text(a.operator, worker.MaxIDBytes),
		Action: string(action), Reason: store.Text(reason, maxReasonBytes), Detail: string(encoded),
	})
	if err != nil || len(a.plan.Audit) == 0 {
		return err
	}
	value, err := json.Marshal(auditEntryOf(row))
	if err != nil {
		return err
	}
	// With a key of its own, an entry that Kafka refuses holds up no other.
	id := []byte(row.ID.String())
	keys, values := store.SplitHeaders([]store.Header{{Key: "event-id", Value: id}})
	_, err = q.InsertOutbox(ctx, []store.InsertOutboxParams{
		{DueAt: store.AtOnce, Topic: a.plan.Audit[0], Key: id, Value: value, HeaderKeys: keys, HeaderValues: values},
	})
	return err
}

// RequireReason refuses a blank reason. Actions that lose or skip events call it.
func RequireReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return InputError("say why with --reason TEXT; it goes into the audit trail")
	}
	return nil
}
