package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

const (
	// maxProposals is small because each may hold millions of ids.
	maxProposals     = 32
	proposalLifetime = 30 * time.Minute
)

// action is something done to many letters at once, after a confirmation.
type action struct {
	Verb, Past, Noun, Effect string
	// Final actions cannot be undone, and need a reason.
	Final bool
	scope admin.LetterScope
	// do is nil for a replay, which becomes a run.
	do func(*admin.Admin, context.Context, admin.Selection, string) (admin.Outcome, error)
}

var actions = map[string]action{
	"replay": {
		Verb: "Replay", Noun: "dead letter", scope: admin.ScopeOpen,
		Effect: "Each runs again under its own event id, so none is applied twice. Events held behind them follow in order. " +
			"The run goes on if you close this page.",
	},
	"discard": {
		Verb: "Discard", Past: "Discarded", Noun: "dead letter", Final: true, scope: admin.ScopeOpen, do: (*admin.Admin).Discard,
		Effect: "They will never be applied, and later copies count as duplicates. Events held behind them go ahead without them.",
	},
	"erase": {
		Verb: "Erase", Past: "Erased", Noun: "closed letter", Final: true, scope: admin.ScopeClosed, do: (*admin.Admin).Erase,
		Effect: "Their payloads are removed from Postgres. Their ids stay, so later copies still count as duplicates.",
	},
	"retry": {
		Verb: "Retry", Past: "Brought forward", Noun: "waiting event", scope: admin.ScopeRetrying, do: (*admin.Admin).RetryNow,
		Effect: "Each makes its next attempt now, without waiting out its delay.",
	},
}

// proposal is an action that waits for its confirmation. It keeps the selection whose count was shown,
// so letters that arrive meanwhile are left alone.
type proposal struct {
	action
	Selection admin.Selection
	// Matching is how many letters a sample was drawn from.
	Matching int
	Filter   admin.Filter
	Query    url.Values
	// Example is the oldest letter that matches the filter, since a cause's id tells a reader nothing.
	Example *admin.Letter
	by      admin.Operator
}

// IsReplay reports whether the action becomes a run.
func (p proposal) IsReplay() bool { return p.do == nil }

// IsSample reports whether some matching letters are left for later.
func (p proposal) IsSample() bool { return p.Selection.Len() < p.Matching }

// pick selects the ticked letters or, if there are none, those that match the filter.
func (r *request) pick(a action) (p proposal, err error) {
	p = proposal{action: a, Query: r.query(), by: r.Operator}
	if p.Filter, err = r.filter(); err != nil {
		return p, err
	}
	p.Filter.Scope = a.scope
	ids := make([]uuid.UUID, len(r.Form["id"]))
	for i, text := range r.Form["id"] {
		if ids[i], err = parseID(text); err != nil {
			return p, err
		}
	}
	if len(ids) > 0 {
		p.Selection, err = r.admin.SelectIn(r.Context(), a.scope, ids...)
	} else {
		p.Selection, err = r.admin.SelectWhere(r.Context(), p.Filter)
	}
	if p.Matching = p.Selection.Len(); err == nil && p.Matching == 0 {
		err = refusal{http.StatusConflict, "No " + a.Noun + " matches now, so nothing was done. The audit trail shows who has acted since."}
	}
	return p, err
}

func (r *request) dryRun() error {
	p, err := r.pick(actions["replay"])
	if err != nil {
		return err
	}
	rehearsal, err := r.admin.DryRun(r.Context(), r.console.Service, p.Selection, nil)
	if err != nil {
		return err
	}
	of := func(name string, forecast worker.Forecast) share {
		return share{name, int64(rehearsal.Forecasts[forecast])}
	}
	return r.show("dry-run", struct {
		admin.Rehearsal
		Meter   []segment
		Failing int
	}{
		Rehearsal: rehearsal,
		Meter: meter(of("applied", worker.WouldApply), of("duplicate", worker.WouldBeDuplicate), of("ignored", worker.WouldBeIgnored),
			of("calling", worker.WouldCall), of("held", worker.WouldWait), of("failed", worker.WouldFail)),
		Failing: rehearsal.Forecasts[worker.WouldFail],
	})
}

func (r *request) propose() error {
	a, known := actions[r.PathValue("action")]
	if !known {
		return errNoSuchPage
	}
	p, err := r.pick(a)
	if err != nil {
		return err
	}
	if r.Form.Has("sample") {
		size, err := strconv.Atoi(r.FormValue("sample"))
		if err != nil || size < 1 {
			return admin.InputError("the sample must be a whole number, 1 or more")
		}
		p.Selection = p.Selection.Sample(size)
	}
	if !p.Query.Has("id") {
		oldest, err := r.admin.List(r.Context(), p.Filter, admin.Page{Limit: 1})
		if err != nil {
			return err
		}
		if len(oldest.Items) > 0 {
			p.Example = &oldest.Items[0]
		}
	}
	return r.redirect("/confirm/" + r.console.proposals.put(p))
}

var errStaleProposal = refusal{http.StatusConflict,
	"This confirmation has been used or has expired, so nothing more was done. The audit trail shows what has happened."}

func (r *request) proposal() (proposal, error) {
	p, found := r.console.proposals.get(r.PathValue("proposal"))
	if !found || p.by != r.Operator {
		return p, errStaleProposal
	}
	return p, nil
}

type confirmPage struct {
	proposal
	Problem string
}

func (r *request) confirmation() error {
	p, err := r.proposal()
	if err != nil {
		return err
	}
	return r.show("confirm", confirmPage{proposal: p})
}

func (r *request) carryOut() error {
	p, err := r.proposal()
	if err != nil {
		return err
	}
	options, err := r.runOptions(p.Final)
	if err != nil {
		return r.render(statusOf(err), "confirm", confirmPage{p, err.Error()})
	}
	if _, first := r.console.proposals.take(r.PathValue("proposal")); !first {
		return errStaleProposal
	}
	// What has been confirmed is finished, even if the tab is closed.
	ctx := context.WithoutCancel(r.Context())
	if p.IsReplay() {
		run, err := r.admin.StartRun(ctx, p.Selection, options)
		if err != nil {
			return err
		}
		if p.IsSample() {
			return r.redirect(link("/runs/"+run.ID.String(), p.Query, "sampled", true))
		}
		return r.redirect("/runs/" + run.ID.String())
	}
	outcome, err := p.do(r.admin, ctx, p.Selection, options.Reason)
	page := struct {
		proposal
		Outcome admin.Outcome
		Failure error
	}{p, outcome, err}
	switch {
	case err != nil:
		return r.render(statusOf(err), "outcome", page)
	case len(outcome.Skipped) > 0:
		return r.render(http.StatusConflict, "outcome", page)
	}
	return r.show("outcome", page)
}

func (r *request) runOptions(needsReason bool) (options admin.RunOptions, err error) {
	options = admin.RunOptions{Reason: r.PostFormValue("reason"), KeepGoing: r.PostForm.Has("keep-going")}
	if rate := r.PostFormValue("rate"); rate != "" {
		if options.Rate, err = strconv.ParseFloat(rate, 64); err != nil || options.Rate == 0 {
			return options, admin.InputError("the rate must be a number above 0, or left empty")
		}
	}
	if needsReason {
		err = admin.RequireReason(options.Reason)
	}
	return options, cmp.Or(err, options.Check())
}
