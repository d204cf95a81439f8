package admin

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"example.com/onceward/store"
)

// ActionImport records a call of ImportIDs.
const ActionImport Action = "import-ids"

// ImportOptions go into the audit trail, and may be left zero.
type ImportOptions struct{ Source, Reason string }

// ImportResult says what became of a list of ids.
type ImportResult struct {
	Read  int64 `json:"read"`
	Added int64 `json:"added"`
	// First shows how the list was understood.
	First []string `json:"first"`
	// Overlap counts ids that this group's workers had already read from Kafka.
	Overlap        int64  `json:"overlap"`
	OverlapExample string `json:"overlap_example,omitempty"`
}

const (
	idsAtOnce = 50_000
	idsShown  = 3
)

// errNoIDs is what a failed export leaves in a pipe.
var errNoIDs = errors.New("the input holds no id")

// ImportIDs marks ids that another consumer has applied as processed: all of them or, on any error, none.
// It holds few in memory at a time. It migrates the database and binds the group, but no topic, so
// it can come before Setup, while workers still refuse to start.
func (a *Admin) ImportIDs(ctx context.Context, ids iter.Seq2[string, error], options ImportOptions) (ImportResult, error) {
	if err := a.migrate(ctx, a.spec.Lines()...); err != nil {
		return ImportResult{}, err
	}
	var result ImportResult
	// The input may be the output of a query that is slow to start.
	limits := store.Limits{Lock: store.Brief.Lock + 2*a.cfg.HandlerTimeout, Statement: time.Hour, Idle: time.Hour, Planning: store.PlanEachTime}
	err := store.InTx(ctx, a.pool, limits, func(q *store.Queries) error {
		group, err := a.bindGroup(ctx, q)
		if err != nil {
			return err
		}
		if err := result.read(ids, func(chunk []string) error { return result.add(ctx, q, group.ID, chunk) }); err != nil {
			return err
		}
		return a.record(ctx, q, ActionImport, options.Reason, struct {
			Source  string `json:"source"`
			Read    int64  `json:"read"`
			Added   int64  `json:"added"`
			Overlap int64  `json:"overlap"`
		}{store.Text(options.Source, maxReasonBytes), result.Read, result.Added, result.Overlap})
	})
	if err != nil {
		return ImportResult{}, err
	}
	return result, nil
}

// PreviewIDs reads a list as ImportIDs would, and needs no database.
func PreviewIDs(ids iter.Seq2[string, error]) (result ImportResult, err error) {
	err = result.read(ids, func([]string) error { return nil })
	return result, err
}

func (r *ImportResult) read(ids iter.Seq2[string, error], use func(chunk []string) error) error {
	var chunk []string
	for id, err := range ids {
		if err != nil {
			return err
		}
		if r.Read++; r.Read <= idsShown {
			r.First = append(r.First, id)
		}
		if len(chunk) == idsAtOnce {
			if err := use(chunk); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
		chunk = append(chunk, id)
	}
	if len(chunk) == 0 {
		return errNoIDs
	}
	return use(chunk)
}

func (r *ImportResult) add(ctx context.Context, q *store.Queries, group int16, ids []string) error {
	// In the index's order, neighbours share their pages.
	slices.Sort(ids)
	ids = slices.Compact(ids)
	added, err := q.ImportIDs(ctx, store.ImportIDsParams{EventIds: ids, GroupID: group})
	if r.Added += added; err != nil || added == int64(len(ids)) {
		return err
	}
	read, err := q.CountReadIDs(ctx, store.CountReadIDsParams{EventIds: ids, GroupID: group})
	if r.Overlap += read.N; r.OverlapExample == "" {
		r.OverlapExample = read.Example
	}
	return err
}
