package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func (a *app) setupCommand() *cobra.Command {
	var options admin.SetupOptions
	var from, uncommitted string
	var outboxOnly bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Migrate the database, create missing topics and bind the group",
		Long:  "Migrate the database, create missing topics and bind the group. It is safe to repeat and to race.",
		Example: "  onceward setup\n  onceward setup --from 2026-01-31T00:00:00Z --partitions 12 --replication 3\n" +
			"  onceward setup --from committed:old-group\n  onceward setup --outbox-only",
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&from, "from", "", "`position` to start from in a new topic that has records: beginning, end, committed, committed:GROUP or a time")
	cmd.Flags().StringVar(&uncommitted, "uncommitted", "", "`position` in a partition where that group has committed nothing: beginning or end")
	cmd.Flags().IntVar(&options.Partitions, "partitions", admin.DefaultPartitions, "partitions of each topic that is created")
	cmd.Flags().IntVar(&options.Replication, "replication", 0, "replicas of each topic that is created (default the broker's)")
	cmd.Flags().BoolVar(&outboxOnly, "outbox-only", false, "only make the engine's tables, for a service that reads no topic")
	for _, name := range []string{"from", "uncommitted", "partitions", "replication"} {
		cmd.MarkFlagsMutuallyExclusive("outbox-only", name)
	}
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) (err error) {
		if outboxOnly {
			return a.setupOutbox(ctx, group)
		}
		if uncommitted != "" {
			if options.Uncommitted, err = admin.ParsePosition(uncommitted); err != nil {
				return usagef("--uncommitted takes beginning or end")
			}
		}
		if from != "" {
			if options.From, err = admin.ParsePosition(from); err != nil {
				return usagef("--from takes beginning, end, committed, committed:GROUP or a time: %v", err)
			}
		}
		result, err := group.Setup(ctx, options)
		if err != nil {
			return err
		}
		a.out.result(result, func() {
			for _, topic := range result.Created {
				a.out.linef("Created topic %s.", topic)
			}
			for _, binding := range result.Bound {
				a.out.linef("Reading %s from offsets %v.", binding.Topic, binding.Offsets)
			}
			if from != "" && len(result.Bound) == 0 {
				a.out.linef("--from changed nothing, as every topic was bound already; see `onceward offsets move`.")
			}
			a.out.linef("Group %s is set up.", result.Group)
		})
		return nil
	})
	return cmd
}

func (a *app) setupOutbox(ctx context.Context, group *admin.Admin) error {
	if err := group.SetupOutbox(ctx); err != nil {
		return err
	}
	a.out.result(map[string]bool{"outbox_only": true}, func() { a.out.linef("The outbox is set up. No topic was created.") })
	return nil
}
