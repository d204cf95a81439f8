package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runs", Short: "List the replays, newest first", Example: "  onceward dlq runs", Args: cobra.NoArgs}
	paging := pageFlags(cmd)
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		return printPages(a, paging, listing[admin.Run]{
			read:   func(page admin.Page) (admin.Paged[admin.Run], error) { return group.Runs(ctx, page) },
			header: []any{"RUN", "STARTED", "STATE", "SELECTED", "APPLIED", "FAILED", "PENDING", "BY", "WHY"},
			cells: func(run admin.Run) []any {
				return []any{run.ID, stamp(run.StartedAt), run.State, run.Selected, run.Applied, run.Failed, run.Pending,
					run.Operator, plaintext.Shorten(cmp.Or(run.Reason, "-"), longestReason)}
			},
			printNone: func() { a.out.linef("Nothing has been replayed.") },
		})
	})
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:     "cancel RUN",
		Short:   "Stop a replay",
		Long:    "Stop a replay. Letters that it has queued still run; the others stay dead letters.",
		Example: `  onceward dlq cancel 019c13a9-0b20-7f41-8a55-7d3e9c1b2a60 --reason "the bank is struggling"`,
	}
	id := runID.argument(cmd)
	reasonFlag(cmd, &reason)
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		run, err := group.CancelRun(ctx, *id, reason)
		if err == nil {
			a.out.result(run, func() {
				a.out.linef("Cancelled run %s. Of %s, %d were excluded, and %d that it had queued will still run.",
					run.ID, plaintext.Count(run.Selected, "letter"), run.Excluded, run.Pending)
			})
		}
		return err
	})
	return cmd
}

const formatText admin.Format = "text"

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RUN",
		Short: "Account for every letter of a replay, the money it moved, and the books",
		Long:  "Account for every letter of a replay, the events it released and the money moved, and run `verify`. It exits 1 if the books are wrong.",
		Example: "  onceward dlq report 019c13a9-0b20-7f41-8a55-7d3e9c1b2a60\n" +
			"  onceward dlq report 019c13a9-0b20-7f41-8a55-7d3e9c1b2a60 --wait --format csv > replay.csv",
	}
	id := runID.argument(cmd)
	format := a.formatFlag(cmd, formatText, admin.FormatJSON, admin.FormatCSV)
	wait := cmd.Flags().Bool("wait", false, "first follow the run to its end; exit 1 unless every letter went through")
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		if *wait {
			if _, err := a.follow(ctx, group, *id, admin.Run.Done); err != nil {
				return err
			}
		}
		report, err := group.Report(ctx, *id)
		if err != nil {
			return err
		}
		switch err := a.printReport(ctx, group, report, *format); {
		case err != nil:
			return err
		case !report.Verification.OK:
			return errBooksWrong
		case *wait:
			return shortfall(report.Run)
		}
		return nil
	})
	return cmd
}

func (a *app) printReport(ctx context.Context, group *admin.Admin, report admin.Report, format admin.Format) error {
	switch format {
	case admin.FormatCSV:
		return group.WriteReportCSV(ctx, a.stdout, report)
	case admin.FormatJSON:
		a.out.asJSON(report)
		return nil
	default:
		return report.WriteText(a.stdout)
	}
}

// patienceWith is how long a run may stand still before the operator is told where to look.
func patienceWith(run admin.Run) time.Duration {
	patience := 5 * time.Second
	if run.Rate > 0 {
		patience += time.Duration(float64(time.Second) / run.Rate)
	}
	return patience
}

// follow shows a run's progress until it is done or has come far enough. An interrupt leaves it going.
func (a *app) follow(ctx context.Context, group *admin.Admin, id uuid.UUID, farEnough func(admin.Run) bool) (admin.Run, error) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	bar, moved, pending, warned := a.newProgress(), time.Now(), int64(-1), false
	run, err := group.Follow(following, id, func(run admin.Run) {
		if farEnough(run) {
			stop()
			return
		}
		if run.Pending != pending {
			moved, pending = time.Now(), run.Pending
		} else if !warned && time.Since(moved) > patienceWith(run) {
			warned = true
			bar.clear()
			a.notef("%s", whyStill(run))
		}
		bar.show(run.Selected-run.Pending, run.Selected, fmt.Sprintf("settled: %d applied, %d failed again", run.Applied, run.Failed))
	})
	bar.clear()
	switch {
	case err == nil || (following.Err() != nil && ctx.Err() == nil):
		return run, nil
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case run.State == "":
		return run, err
	}
	return run, fmt.Errorf("%w; the run goes on: follow it with `onceward dlq report %s --wait`, or stop it with `onceward dlq cancel %[2]s`", err, id)
}

func whyStill(run admin.Run) string {
	if run.Retrying > 0 {
		return fmt.Sprintf("Waiting for %s that failed again with attempts left; see `onceward dlq list --retrying`.", plaintext.Count(run.Retrying, "letter"))
	}
	return "Nothing has moved for a while. `onceward status` tells if the group is paused, behind or without a worker."
}

// shortfall is nil if every letter of a run that is done went through.
func shortfall(run admin.Run) error {
	var parts []string
	for _, part := range []struct {
		n    int64
		what string
	}{{run.Failed, "failed again"}, {run.Excluded, "excluded"}, {run.Pending, "still pending"}} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprint(part.n, " ", part.what))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return errors.New("of " + plaintext.Count(run.Selected, "letter") + ", " + strings.Join(parts, ", "))
}
