package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cause"
)

// Stake is what some letters amount to.
type Stake struct {
	AtStake Money `json:"at_stake"`
	// Held counts the events that wait behind them, and HeldMoney is those events' money.
	Held      int64 `json:"held"`
	HeldMoney Money `json:"held_money"`
}

// Cause is a group of letters whose errors differ only in ids and numbers.
type Cause struct {
	ID    string `json:"cause"`
	Class string `json:"class"`
	// Pattern is the message with # for each id and number, and Example is one message as it was.
	Pattern   string    `json:"pattern"`
	Example   string    `json:"example"`
	Count     int64     `json:"count"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	Stake

	exampleID uuid.UUID
}

// Summary groups letters by cause.
type Summary struct {
	Letters int64 `json:"letters"`
	Stake
	// Causes has the largest first. MoreCauses counts those left out, whose letters are in the totals.
	Causes     []Cause `json:"causes"`
	MoreCauses int     `json:"more_causes"`
}

const maxCauses = 100

// Summary counts the letters that match, in one pass over them.
func (a *Admin) Summary(ctx context.Context, filter Filter) (Summary, error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Summary, error) {
		m, err := filter.matcher(group)
		if err != nil {
			return Summary{}, err
		}
		letters, err := q.SumCauses(ctx, store.SumCausesParams(m))
		if err != nil {
			return Summary{}, err
		}
		held, err := q.SumHeldByCause(ctx, store.SumHeldByCauseParams(m))
		if err != nil {
			return Summary{}, err
		}
		summary := summarize(letters, held)
		examples, err := group.lettersByID(ctx, q, mapped(summary.Causes, func(c Cause) uuid.UUID { return c.exampleID }))
		if err != nil {
			return Summary{}, err
		}
		for i := range summary.Causes {
			c := &summary.Causes[i]
			example := examples[c.exampleID]
			c.Class, c.Example, c.Pattern = example.Class, example.Error, cause.Pattern(example.Error)
		}
		return summary, nil
	})
}

// summarize takes rows of one snapshot, so each held row's cause is among the letters'.
func summarize(letters []store.SumCausesRow, held []store.SumHeldByCauseRow) (summary Summary) {
	byID := map[int64]*Cause{}
	for _, row := range letters {
		c := byID[row.Cause]
		if c == nil {
			c = &Cause{ID: causeID(row.Cause), exampleID: row.Example, FirstSeen: row.FirstSeen.UTC()}
			byID[row.Cause] = c
		}
		if row.FirstSeen.Before(c.FirstSeen) {
			c.FirstSeen, c.exampleID = row.FirstSeen.UTC(), row.Example
		}
		if row.LastSeen.After(c.LastSeen) {
			c.LastSeen = row.LastSeen.UTC()
		}
		c.Count, summary.Letters = c.Count+row.Letters, summary.Letters+row.Letters
		c.AtStake.addSum(row.Currency, row.Amount)
		summary.AtStake.addSum(row.Currency, row.Amount)
	}
	for _, row := range held {
		for _, stake := range []*Stake{&byID[row.Cause].Stake, &summary.Stake} {
			stake.Held += row.Events
			stake.HeldMoney.addSum(row.Currency, row.Amount)
		}
	}
	causes := slices.SortedFunc(maps.Values(byID), func(c, d *Cause) int { return cmp.Or(cmp.Compare(d.Count, c.Count), cmp.Compare(c.ID, d.ID)) })
	summary.Causes = mapped(causes[:min(len(causes), maxCauses)], func(c *Cause) Cause { return *c })
	summary.MoreCauses = len(causes) - len(summary.Causes)
	return summary
}
