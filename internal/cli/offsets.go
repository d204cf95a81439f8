package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) offsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "offsets",
		Short:   "Show stored, committed and end offsets, or move them",
		Long:    "Show where the group stands in each partition. The stored offset, in Postgres, is the truth; the committed one mirrors it.",
		Example: "  onceward offsets",
		Args:    cobra.NoArgs,
		RunE: a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
			partitions, err := group.Offsets(ctx)
			for i, p := range partitions {
				a.out.result(p, func() {
					if i == 0 {
						a.out.row("TOPIC", "PARTITION", "STORED", "COMMITTED", "EARLIEST", "END", "LAG", "STALLED")
					}
					a.out.row(p.Topic, p.Partition, orDash(p.Stored), orDash(p.Committed), orDash(p.Earliest), orDash(p.End), orDash(p.Lag), cmp.Or(p.Stalled, "-"))
				})
			}
			return err
		}),
	}
	cmd.AddCommand(a.moveCommand(), a.acceptGapCommand())
	return cmd
}

func scopeFlags(cmd *cobra.Command, scope *admin.Scope) {
	cmd.Flags().StringVar(&scope.Topic, "topic", "", "only this `topic` (default all of --topics)")
	cmd.Flags().Int32SliceVar(&scope.Partitions, "partition", nil, "only the partitions with these `numbers`")
}

func (a *app) moveCommand() *cobra.Command {
	var scope admin.Scope
	var to, reason string
	cmd := &cobra.Command{
		Use:   "move --to POSITION --reason TEXT",
		Short: "Read again from an earlier position, or skip ahead",
		Long:  "Move stored offsets, while workers run or not. Reading again applies nothing twice. Skipping records asks first.",
		Example: `  onceward offsets move --to 2026-01-31T09:00:00Z --reason "setup started too late"` + "\n" +
			`  onceward offsets move --topic orders --partition 3 --to 1200 --reason "corrupt segment"`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&to, "to", "", "`position`: beginning, end, committed, an offset or a time")
	scopeFlags(cmd, &scope)
	reasonFlag(cmd, &reason)
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		position, err := admin.ParsePosition(to)
		if err != nil {
			return usagef("--to takes beginning, end, committed, an offset or a time: %v", err)
		}
		if err := admin.RequireReason(reason); err != nil {
			return err
		}
		plan, err := group.PlanMoves(ctx, scope, position)
		if err != nil {
			return err
		}
		var skipped int64
		for _, move := range plan {
			skipped += move.Skipped
		}
		if skipped > 0 {
			if err := a.confirm(ctx, "skip "+plaintext.Count(skipped, "offset")+" without reading"); err != nil {
				return err
			}
		}
		return a.printMoves(group.MoveOffsets(ctx, plan, reason))
	})
	return cmd
}

func (a *app) acceptGapCommand() *cobra.Command {
	var scope admin.Scope
	var reason string
	cmd := &cobra.Command{
		Use:     "accept-gap --reason TEXT",
		Short:   "Go on past records that Kafka lost before they were read",
		Example: `  onceward offsets accept-gap --reason "retention; the producer will resend"`,
		Args:    cobra.NoArgs,
		RunE: a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
			return a.printMoves(group.AcceptGaps(ctx, scope, reason))
		}),
	}
	scopeFlags(cmd, &scope)
	reasonFlag(cmd, &reason)
	return cmd
}

func (a *app) printMoves(moves []admin.Move, err error) error {
	for i, move := range moves {
		a.out.result(move, func() {
			if i == 0 {
				a.out.row("TOPIC", "PARTITION", "FROM", "TO", "SKIPPED")
			}
			a.out.row(move.Topic, move.Partition, move.From, move.To, move.Skipped)
		})
	}
	return err
}
