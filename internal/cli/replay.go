package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func (a *app) replayCommand() *cobra.Command {
	var options admin.RunOptions
	var sample int
	var dryRun, wait bool
	cmd := &cobra.Command{
		Use:   "replay ID... | --all | FILTER",
		Short: "Run dead letters again",
		Long: "Run dead letters again, each under its own event id and with a fresh set of attempts. Workers do the running.\n" +
			"The replay is a stored run: it goes on after this command has ended, and stops itself when most of it fails again.",
		Example: "  onceward dlq replay 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --wait\n" +
			"  onceward dlq replay --class transient --dry-run\n" +
			"  onceward dlq replay --class transient --sample 10 --wait\n" +
			`  onceward dlq replay --all --rate 500 --wait --yes --reason "lock released"`,
	}
	target := targetFlags(cmd, admin.ScopeOpen)
	flags := cmd.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "run the handler, roll back and report; exit 1 if any would fail")
	flags.IntVar(&sample, "sample", 0, "only this `number` of the letters")
	flags.Float64Var(&options.Rate, "rate", 0, "most `letters` a second (default no limit)")
	flags.BoolVar(&wait, "wait", false, "follow the run to its end; exit 1 unless every letter went through")
	flags.BoolVar(&options.KeepGoing, "keep-going", false, "do not stop when most of the run fails again")
	reasonFlag(cmd, &options.Reason)
	checkArgs(cmd, func([]string) error {
		if flags.Changed("sample") && sample < 1 {
			return usagef("--sample must be 1 or more")
		}
		return options.Check()
	})
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		selection, err := target.pick(ctx, group)
		if err != nil {
			return err
		}
		matching := selection.Len()
		if sample > 0 {
			selection = selection.Sample(sample)
		}
		if dryRun {
			return a.dryRun(ctx, group, target, selection)
		}
		if matching == 0 {
			return a.replayNothing(target, selection.Skipped())
		}
		if target.isBulk() {
			action := "replay " + target.count(matching)
			if selection.Len() < matching {
				action = fmt.Sprintf("replay %d of %s", selection.Len(), target.count(matching))
			}
			if err := a.confirm(ctx, action); err != nil {
				return err
			}
		}
		run, err := group.StartRun(ctx, selection, options)
		if err != nil {
			return err
		}
		if wait {
			return a.awaitEnd(ctx, group, run)
		}
		return a.awaitStart(ctx, group, run, selection)
	})
	return cmd
}

// awaitStart returns once the run has queued or refused its first letters, which a worker's driver may be doing just now.
func (a *app) awaitStart(ctx context.Context, group *admin.Admin, run admin.Run, selection admin.Selection) error {
	hasStarted := func(run admin.Run) bool { return run.Unqueued < int64(selection.Len()) }
	run, err := a.follow(ctx, group, run.ID, hasStarted)
	if err != nil {
		return err
	}
	leftOut, err := leftOutOf(ctx, group, run, run.Excluded)
	a.out.result(run, func() {
		for _, letter := range leftOut {
			if letter.Outcome == admin.OutcomeExcluded {
				a.out.linef("Skipped %s: %s.", letter.Letter, letter.Note)
			}
		}
		a.out.linef("Queued %s for replay.", plaintext.Count(run.Selected-run.Excluded-run.Unqueued, "dead letter"))
		if run.Unqueued > 0 {
			a.out.linef("The workers will queue the other %d.", run.Unqueued)
		}
		a.out.linef("To follow the run: onceward dlq report %s --wait", run.ID)
	})
	return cmp.Or(err, errIfSkipped(run.Excluded))
}

func (a *app) awaitEnd(ctx context.Context, group *admin.Admin, run admin.Run) error {
	a.notef("Started run %s. Ctrl-C leaves it going.", run.ID)
	run, err := a.follow(ctx, group, run.ID, admin.Run.Done)
	if err != nil {
		return err
	}
	leftOut, err := leftOutOf(ctx, group, run, run.Failed+run.Excluded+run.Pending)
	a.out.result(run, func() {
		if run.State == admin.RunStopped {
			a.out.linef("The run stopped itself, as most of it failed again. --keep-going overrules that.")
		}
		a.out.linef("%s", run.Equation())
		for _, letter := range leftOut {
			a.out.row("", letter.Letter, letter.Outcome, eventName(letter.EventID), plaintext.Shorten(letter.Note, longestError))
		}
		if more := run.Failed + run.Excluded + run.Pending - int64(len(leftOut)); more > 0 {
			a.out.linef("  and %d more", more)
		}
		a.out.linef("For the money and the books: onceward dlq report %s", run.ID)
	})
	return cmp.Or(err, shortfall(run))
}

// leftOutOf reads the first few of the letters that did not go through, if any are expected.
func leftOutOf(ctx context.Context, group *admin.Admin, run admin.Run, expected int64) ([]admin.Result, error) {
	if expected == 0 {
		return nil, nil
	}
	const shown = 10
	results, err := group.Results(ctx, run.ID)
	return results.LeftOut[:min(len(results.LeftOut), shown)], err
}

func (a *app) replayNothing(target *target, skipped []admin.Skipped) error {
	a.out.result(admin.Outcome{Action: admin.ActionReplay, Skipped: skipped}, func() {
		if a.printSkipped(skipped); len(skipped) == 0 {
			a.printNoLetters(target.filter)
		}
	})
	return errIfSkipped(len(skipped))
}

func errIfSkipped[N int | int64](n N) error {
	if n == 0 {
		return nil
	}
	return fmt.Errorf("could not replay %s", plaintext.Count(n, "dead letter"))
}

func (a *app) dryRun(ctx context.Context, group *admin.Admin, target *target, selection admin.Selection) error {
	bar, tried := a.newProgress(), int64(0)
	rehearsal, err := group.DryRun(ctx, a.service, selection, func(worker.Trial) {
		tried++
		bar.show(tried, int64(selection.Len()), "tried")
	})
	bar.clear()
	if err != nil {
		return err
	}
	a.out.result(rehearsal, func() {
		if a.printSkipped(rehearsal.Skipped); selection.Len() > 0 {
			a.printRehearsal(rehearsal)
		} else if len(rehearsal.Skipped) == 0 {
			a.printNoLetters(target.filter)
		}
	})
	if failing := rehearsal.Forecasts[worker.WouldFail]; failing > 0 {
		return fmt.Errorf("%s would fail again", plaintext.Count(failing, "dead letter"))
	}
	if n := len(rehearsal.Skipped); n > 0 {
		return fmt.Errorf("could not try %s", plaintext.Count(n, "dead letter"))
	}
	return nil
}

func (a *app) printRehearsal(r admin.Rehearsal) {
	a.out.linef("Dry run of %s. Nothing was changed.", plaintext.Count(r.Selected, "dead letter"))
	for _, line := range []struct {
		label    string
		forecast worker.Forecast
		always   bool
	}{
		{"would apply", worker.WouldApply, true},
		{"would be duplicates", worker.WouldBeDuplicate, false},
		{"would be ignored", worker.WouldBeIgnored, false},
		{"would wait behind another letter", worker.WouldWait, false},
		{"not tried: they call a partner", worker.WouldCall, false},
		{"would fail again", worker.WouldFail, true},
	} {
		if n := r.Forecasts[line.forecast]; n > 0 || line.always {
			a.out.row("  "+line.label, n)
		}
	}
	a.out.row("  money it would move", money(r.WouldMove))
	if len(r.Failures) == 0 {
		return
	}
	a.out.row()
	a.out.row("WOULD FAIL", "CLASS", "EVENT", "ERROR")
	for _, trial := range r.Failures {
		a.out.row(trial.ID, trial.Class, eventName(trial.EventID), plaintext.Shorten(trial.Error, longestError))
	}
	if more := r.Forecasts[worker.WouldFail] - len(r.Failures); more > 0 {
		a.out.linef("and %d more", more)
	}
}
