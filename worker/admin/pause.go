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
	return a.setPaused(ctx, true, ActionPause, reason)
}

// Resume undoes Pause.
func (a *Admin) Resume(ctx context.Context, reason string) (PauseResult, error) {
	return a.setPaused(ctx, false, ActionResume, reason)
}

func (a *Admin) setPaused(ctx context.Context, paused bool, action Action, reason string) (PauseResult, error) {
	group, err := a.group(ctx)
	if err != nil {
		return PauseResult{}, err
	}
	result := PauseResult{Group: group.Name, Paused: paused}
	err = a.inTx(ctx, func(q *store.Queries) error {
		if paused {
			if err := q.CloseGate(ctx, group.ID); err != nil {
				return err
			}
		}
		changed, err := q.SetPaused(ctx, store.SetPausedParams{ID: group.ID, Paused: paused})
		if result.Changed = changed > 0; err != nil || !result.Changed {
			return err
		}
		return a.record(ctx, q, action, reason, struct{}{})
	})
	return result, err
}
