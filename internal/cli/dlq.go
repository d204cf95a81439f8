package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) dlqCommand() *cobra.Command {
	return parent("dlq", "Look into dead letters, mend them and replay them",
		a.summaryCommand(), a.listCommand(), a.showCommand(), a.editCommand(), a.approveCommand(), a.rejectCommand(),
		a.replayCommand(), a.runsCommand(), a.cancelCommand(), a.reportCommand(),
		a.discardCommand(), a.exportCommand(), a.eraseCommand())
}

func (a *app) summaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "summary",
		Short:   "Group the dead letters by cause, with what they hold up and the money at stake",
		Example: "  onceward dlq summary\n  onceward dlq summary --since 1h --type order.refunded",
	}
	filter := filterFlags(cmd)
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		summary, err := group.Summary(ctx, *filter)
		if err != nil {
			return err
		}
		a.out.result(summary, func() {
			if len(summary.Causes) == 0 {
				a.printNoLetters(*filter)
			} else {
				a.printSummary(summary)
			}
		})
		return nil
	})
	return cmd
}

func (a *app) printSummary(summary admin.Summary) {
	a.out.linef("%s, holding %s. At stake: %s. Held: %s.", plaintext.Count(summary.Letters, "dead letter"),
		plaintext.Count(summary.Held, "event"), money(summary.AtStake), money(summary.HeldMoney))
	for _, cause := range summary.Causes {
		a.out.row()
		a.out.linef("--cause %s  (%s)", cause.ID, cause.Class)
		a.out.linef("  %s", plaintext.Shorten(cause.Pattern, longestError))
		a.out.linef("  %s, holding %s. At stake: %s.", plaintext.Count(cause.Count, "letter"), plaintext.Count(cause.Held, "event"), money(cause.AtStake))
		a.out.linef("  First seen %s, last %s.", stamp(cause.FirstSeen), stamp(cause.LastSeen))
	}
	if summary.MoreCauses > 0 {
		a.out.row()
		a.out.linef("Not listed: %s. Narrow the filter to see them.", plaintext.Count(summary.MoreCauses, "smaller cause"))
	}
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List dead letters, oldest first",
		Long:  "List dead letters, oldest first. The table is paged; --json prints them all unless --limit is given.",
		Example: "  onceward dlq list\n  onceward dlq list --class permanent --since 2h --limit 200\n" +
			"  onceward dlq list --json | jq -r .event_id",
	}
	filter := filterFlags(cmd)
	letterScopeFlags(cmd, filter)
	paging := pageFlags(cmd)
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		return printPages(a, paging, listing[admin.Letter]{
			read:   func(page admin.Page) (admin.Paged[admin.Letter], error) { return group.List(ctx, *filter, page) },
			header: []any{"ID", "FAILED", "CLASS", "EVENT", "POSITION", "ERROR"},
			cells: func(letter admin.Letter) []any {
				return []any{letter.ID, stamp(letter.FailedAt), letter.Class, eventName(letter.EventID), letter.Position(),
					marks(letter) + plaintext.Shorten(letter.Error, longestError)}
			},
			printNone: func() { a.printNoLetters(*filter) },
		})
	})
	return cmd
}

// marks go before a letter's error, which they may have put out of date.
func marks(letter admin.Letter) string {
	switch {
	case letter.ClosedAt != nil && letter.Erased:
		return fmt.Sprintf("[%s, erased] ", letter.State)
	case letter.ClosedAt != nil:
		return fmt.Sprintf("[%s] ", letter.State)
	case letter.EditPending:
		return "[edit awaits approval] "
	case letter.Edited:
		return "[edited] "
	}
	return ""
}

func (a *app) printNoLetters(filter admin.Filter) {
	if filter.IsZero() {
		a.out.linef("There are no %ss.", nounOf(filter.Scope))
	} else {
		a.out.linef("No %s matches %s.", nounOf(filter.Scope), filter)
	}
}

// How many characters of an error and of a reason a table shows.
const longestError, longestReason = 200, 80

func eventName(id string) string { return plaintext.Shorten(cmp.Or(id, "-"), 64) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func money(sums admin.Money) string {
	if len(sums) == 0 {
		return "none"
	}
	return sums.String()
}
