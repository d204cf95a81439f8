package admin

import (
	"context"

	"example.com/onceward/store"
)

// PauseResult says how the group stands, and whether this call made it so.
type PauseResult struct {
	Group   string `json:"group"`
	Paused  bool   `json:"paused"`
	Changed bool   `json:"changed"`
}

// Pause stops every worker of the group from applying events. When it returns, no batch is running.
func (a *Admin) Pause(ctx context.Context, reason string) (PauseResult, error) {
	return a.flip(ctx, ActionPause, reason, func(q *store.Queries, group int16) (int64, error) {
		if err := q.CloseGate(ctx, group); err != nil {
			return 0, err
		}
		return q.SetPaused(ctx, store.SetPausedParams{ID: group, Paused: true})
	})
}

// Resume undoes Pause.
func (a *Admin) Resume(ctx context.Context, reason string) (PauseResult, error) {
	return a.flip(ctx, ActionResume, reason, func(q *store.Queries, group int16) (int64, error) {
		return q.SetPaused(ctx, store.SetPausedParams{ID: group})
	})
}

// ResumeCalls lets partner calls go on after a worker has stopped them because the database went back in time.
func (a *Admin) ResumeCalls(ctx context.Context, reason string) (PauseResult, error) {
	return a.flip(ctx, ActionResumeCalls, reason, func(q *store.Queries, group int16) (int64, error) {
		return q.ResumeCalls(ctx, group)
	})
}

// flip records the action only if it changed a row.
func (a *Admin) flip(ctx context.Context, action Action, reason string, change func(q *store.Queries, group int16) (int64, error)) (PauseResult, error) {
	group, err := a.group(ctx)
	if err != nil {
		return PauseResult{}, err
	}
	result := PauseResult{Group: group.Name, Paused: action == ActionPause}
	err = a.inTx(ctx, func(q *store.Queries) error {
		changed, err := change(q, group.ID)
		if result.Changed = changed > 0; err != nil || !result.Changed {
			return err
		}
		return a.record(ctx, q, action, reason, struct{}{})
	})
	return result, err
}
