package admin

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// LetterOutcome is what a run came to for one letter.
type LetterOutcome string

// The outcomes.
const (
	OutcomeApplied   LetterOutcome = "applied"
	OutcomeDuplicate LetterOutcome = "duplicate"
	OutcomeIgnored   LetterOutcome = "ignored"
	OutcomeFailed    LetterOutcome = "failed"
	OutcomeExcluded  LetterOutcome = "excluded"
	OutcomePending   LetterOutcome = "pending"
)

// Result is what a run did to one letter. Note says why it was excluded or waits, or gives the latest error of one that failed.
type Result struct {
	Letter   uuid.UUID     `json:"letter"`
	EventID  string        `json:"event_id"`
	Outcome  LetterOutcome `json:"outcome"`
	Amount   int64         `json:"amount"`
	Currency string        `json:"currency"`
	Note     string        `json:"note"`
}

// Report is the record of a run.
type Report struct {
	Run
	// Moved is the money of the applied letters, and MovedByReleased that of the released events that were applied.
	Moved           Money `json:"moved"`
	MovedByReleased Money `json:"moved_by_released"`
	// LeftOut lists the first of the letters that failed again, were excluded or are blocked.
	LeftOut      []Result     `json:"left_out"`
	Verification Verification `json:"verification"`
}

const blockedNote = "it is held behind an earlier event of its key"

// Report is Results with the books verified, which scans whole tables.
func (a *Admin) Report(ctx context.Context, id uuid.UUID) (Report, error) {
	report, err := a.Results(ctx, id)
	if err == nil {
		report.Verification, err = a.Verify(ctx)
	}
	return report, err
}

// Results brings a run's results up to date and adds them up. The report's Verification is left zero.
func (a *Admin) Results(ctx context.Context, id uuid.UUID) (Report, error) {
	if err := a.catchUp(ctx, id); err != nil {
		return Report{}, err
	}
	return look(ctx, a, func(q *store.Queries, group layout) (Report, error) {
		report, err := readTotals(ctx, q, group, id)
		if err != nil {
			return report, err
		}
		report.LeftOut = []Result{}
		err = eachResult(ctx, q, group, report.Run, true, func(r Result) bool {
			if r.Outcome == OutcomeFailed || r.Outcome == OutcomeExcluded || r.Note == blockedNote {
				report.LeftOut = append(report.LeftOut, r)
			}
			return len(report.LeftOut) < examplesShown
		})
		return report, err
	})
}

// catchUp writes nothing for a run that has nothing pending, so its report needs only the right to read.
func (a *Admin) catchUp(ctx context.Context, id uuid.UUID) error {
	if run, err := a.Run(ctx, id); err != nil || (run.Done() && run.Pending == 0) {
		return err
	}
	group, err := a.group(ctx)
	if err != nil {
		return err
	}
	return a.inTx(ctx, func(q *store.Queries) error {
		run, err := q.LockRun(ctx, store.LockRunParams{ID: id, GroupID: group.ID})
		if err != nil {
			return explainNoRun(err, id)
		}
		return a.takeStock(ctx, q, run, true)
	})
}

func readTotals(ctx context.Context, q *store.Queries, group layout, id uuid.UUID) (report Report, err error) {
	if report.Run, err = readRun(ctx, q, group, id); err != nil {
		return report, err
	}
	rows, err := q.SumRunMoney(ctx, id)
	for _, row := range rows {
		if row.ByReleased {
			report.MovedByReleased.addSum(row.Currency, row.Amount)
		} else {
			report.Moved.addSum(row.Currency, row.Amount)
		}
	}
	return report, err
}

// eachResult passes on the run's letters until use has had enough. With leftOutOnly, it skips parts in which none was left out.
func eachResult(ctx context.Context, q *store.Queries, group layout, run Run, leftOutOnly bool, use func(Result) (more bool)) error {
	for params := (store.ListRunPartsParams{RunID: run.ID, After: -1, LeftOutOnly: leftOutOnly, MaxRows: 10}); ; {
		parts, err := q.ListRunParts(ctx, params)
		if err != nil || len(parts) == 0 {
			return err
		}
		for _, part := range parts {
			var entries []entry
			if err := json.Unmarshal(part.Entries, &entries); err != nil {
				return err
			}
			letters, err := group.lettersByID(ctx, q, mapped(entries, entryLetter))
			if err != nil {
				return err
			}
			for _, e := range entries {
				if !use(resultOf(e, cmp.Or(letters[e.Letter], &Letter{}), part.State, run.State)) {
					return nil
				}
			}
			params.After = part.Number
		}
	}
}

// resultOf takes errors from the letter, as it is now, so that erasing it leaves no copy in the run.
func resultOf(e entry, letter *Letter, partState string, runState RunState) Result {
	r := Result{e.Letter, e.EventID, cmp.Or(e.Outcome, OutcomePending), e.Amount, e.Currency, e.Note}
	if r.Outcome == OutcomePending || r.Outcome == OutcomeExcluded {
		r.EventID, r.Amount, r.Currency = letter.EventID, letter.Amount, letter.Currency
	}
	switch {
	case partState == partDropped:
		r.Outcome, r.Note = OutcomeExcluded, "the run was "+string(runState)+" before its turn"
	case partState == partPlanned:
		r.Note = "it has not been queued yet"
	case r.Outcome == OutcomeFailed:
		r.Note = letter.Error
	case r.Outcome == OutcomePending && letter.State == store.StateHeld:
		r.Note = blockedNote
	case r.Outcome == OutcomePending:
		r.Note = "it is " + string(letter.State)
	}
	return r
}
