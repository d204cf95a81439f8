package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show what became of the events, the lag and the outbox",
		Example: "  onceward status\n  onceward status --json | jq .lag",
		Args:    cobra.NoArgs,
		RunE: a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
			status, err := group.Status(ctx)
			if err != nil {
				return err
			}
			a.out.result(status, func() { a.printStatus(status) })
			if status.KafkaError != "" {
				return errors.New("the lag is unknown: " + status.KafkaError)
			}
			return nil
		}),
	}
}

func (a *app) printStatus(status admin.Status) {
	switch note := status.Pause; {
	case note != nil:
		a.out.linef("Group %s was paused by %s at %s: %s", status.Group, note.Operator,
			note.At.UTC().Format(time.RFC3339), cmp.Or(note.Reason, "no reason given"))
	case status.Paused:
		a.out.linef("Group %s is paused.", status.Group)
	default:
		a.out.linef("Group %s", status.Group)
	}
	if status.CallsPaused != "" {
		a.out.linef("Partner calls are paused: %s", status.CallsPaused)
	}
	for _, partition := range status.Partitions {
		if partition.Stalled != "" {
			a.out.linef("%s/%d is stalled: %s", partition.Topic, partition.Partition, partition.Stalled)
		}
	}
	if status.Outbox.Refused > 0 {
		a.out.linef("Kafka refuses %s; %s", count(status.Outbox.Refused, "outbox record"), status.Outbox.Refusal)
	}
	a.out.row()
	a.printCounts(status.Counts)
	a.out.row("lag", orDash(status.Lag))
	if outbox := status.Outbox; outbox.Due > 0 {
		a.out.row("outbox", outbox.Records, count(outbox.Due, "record")+" due, the oldest for "+(time.Duration(outbox.OldestDueSeconds)*time.Second).String())
	} else {
		a.out.row("outbox", outbox.Records)
	}
}

func (a *app) printCounts(counts admin.Counts) {
	a.out.row("read", counts.Read)
	a.out.row("  applied", counts.Applied)
	a.out.row("  duplicate", counts.Duplicate)
	a.out.row("  ignored", counts.Ignored)
	a.out.row("  waiting", counts.Waiting)
	a.out.row("    of which held", counts.Held)
	a.out.row("  dead", counts.Dead)
	a.out.row("  discarded", counts.Discarded)
}
