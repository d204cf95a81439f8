package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// Verification is the result of checking the books.
type Verification struct {
	Group string `json:"group"`
	// OK is true if no check found a fault.
	OK bool `json:"ok"`
	Counts
	Checks []worker.Check `json:"checks"`
}

// Verify tests the engine's counts against the rows themselves, then runs the domain's checks.
// All of it reads one snapshot, so workers may keep running. A fault is a result, not an error.
func (a *Admin) Verify(ctx context.Context) (Verification, error) {
	group, err := a.group(ctx)
	if err != nil {
		return Verification{}, err
	}
	result := Verification{Group: group.Name}
	// It scans whole tables, which a role's statement timeout would not allow for.
	snapshot := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0"}
	err = pgx.BeginTxFunc(ctx, a.pool, snapshot, func(tx pgx.Tx) error {
		books, err := readBooks(ctx, store.New(tx), group.ID)
		if err != nil {
			return err
		}
		result.Counts, result.Checks = countsOf(books.partitions...), books.checks()
		if a.spec.Checks == nil {
			return nil
		}
		own, err := a.spec.Checks(ctx, tx)
		if err != nil {
			return fmt.Errorf("running the checks of %s: %w", a.spec.Name, err)
		}
		result.Checks = append(result.Checks, own...)
		return nil
	})
	if err != nil {
		return Verification{}, err
	}
	result.OK = !slices.ContainsFunc(result.Checks, func(c worker.Check) bool { return c.Fault != "" })
	return result, nil
}

// books are the counters and, by partition id, what the rows say.
type books struct {
	partitions  []store.Partition
	rows        map[int32]Counts
	passed      map[int32]int64
	looseClaims int64
	falseClaims store.CountFalseClaimsRow
	brokenLines store.CountBrokenLinesRow
}

func readBooks(ctx context.Context, q *store.Queries, group int16) (b books, err error) {
	b.rows, b.passed = map[int32]Counts{}, map[int32]int64{}
	if b.partitions, err = q.ListPartitions(ctx, group); err != nil {
		return b, err
	}
	processed, err := q.CountProcessed(ctx, group)
	if err != nil {
		return b, err
	}
	for _, row := range processed {
		b.rows[row.PartitionID] = Counts{Applied: row.N}
	}
	inbox, err := q.CountInboxRows(ctx, group)
	if err != nil {
		return b, err
	}
	for _, row := range inbox {
		counts := b.rows[row.PartitionID]
		switch row.State {
		case store.StateHeld:
			counts.Held += row.N
			counts.Waiting += row.N
		case store.StateReady, store.StateCalling, store.StateRetrying:
			counts.Waiting += row.N
		case store.StateDead:
			counts.Dead += row.N
		case store.StateDiscarded:
			counts.Discarded += row.N
		case store.StateApplied, store.StateDuplicate, store.StateIgnored: // Kept as history only.
		}
		b.rows[row.PartitionID] = counts
	}
	passed, err := q.CountPassedOffsets(ctx, group)
	if err != nil {
		return b, err
	}
	for _, row := range passed {
		b.passed[row.ID] = row.N
	}
	if b.looseClaims, err = q.CountLooseClaims(ctx, group); err != nil {
		return b, err
	}
	if b.falseClaims, err = q.CountFalseClaims(ctx, group); err != nil {
		return b, err
	}
	b.brokenLines, err = q.CountBrokenLines(ctx, group)
	return b, err
}

func (b books) checks() []worker.Check {
	var sum, once, applied, parked, claims, lines faults
	// An ignored event, and a discarded one that retention removed, leave a claim and no inbox row.
	var mayBeLoose int64
	for _, p := range b.partitions {
		if p.IsRetry {
			continue
		}
		name, rows := partitionOf(p), b.rows[p.ID]
		total := rows.Applied + p.PrunedApplied + p.Duplicate + p.Ignored + rows.Waiting + rows.Dead + rows.Discarded + p.PrunedDiscarded
		sum.unless(p.Read == total, "%s: %d read, %d accounted for", name, p.Read, total)
		passed, known := b.passed[p.ID]
		once.unless(!known || p.Read <= passed, "%s: %d read from %d offsets", name, p.Read, passed)
		applied.unless(p.Applied-p.PrunedApplied == rows.Applied, "%s: %d counted, %d rows", name, p.Applied-p.PrunedApplied, rows.Applied)
		parked.unless(p.Waiting == rows.Waiting, "%s: %d counted as waiting, %d rows", name, p.Waiting, rows.Waiting)
		parked.unless(p.Held == rows.Held, "%s: %d counted as held, %d rows", name, p.Held, rows.Held)
		parked.unless(p.Dead == rows.Dead, "%s: %d counted as dead, %d rows", name, p.Dead, rows.Dead)
		parked.unless(p.Discarded == rows.Discarded, "%s: %d counted as discarded, %d rows", name, p.Discarded, rows.Discarded)
		mayBeLoose += p.Ignored + p.PrunedDiscarded
	}
	claims.unless(b.looseClaims <= mayBeLoose, "%d ids are claimed, but their events are nowhere", b.looseClaims-mayBeLoose)
	claims.unless(b.falseClaims.N == 0, "%d ids of open events, such as %q, are unclaimed, applied or held twice", b.falseClaims.N, b.falseClaims.Example)
	lines.unless(b.brokenLines.N == 0, "%d inbox rows, such as %s, are out of place", b.brokenLines.N, b.brokenLines.Example)
	return []worker.Check{
		sum.check("read = applied + duplicate + ignored + waiting + dead + discarded"),
		once.check("no more was read than the offsets allow"),
		applied.check("every applied event has its row in processed_events"),
		parked.check("the counters match the inbox"),
		claims.check("every claimed id is accounted for"),
		lines.check("every held event waits behind an open one"),
	}
}

type faults []string

func (f *faults) unless(holds bool, format string, args ...any) {
	if !holds {
		*f = append(*f, fmt.Sprintf(format, args...))
	}
}

func (f *faults) check(name string) worker.Check {
	const shown = 5
	fault := strings.Join((*f)[:min(len(*f), shown)], "; ")
	if len(*f) > shown {
		fault += fmt.Sprintf("; and %d more", len(*f)-shown)
	}
	return worker.Check{Name: name, Fault: fault}
}
