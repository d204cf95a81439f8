package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

const watchInterval = 2 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what became of the events, who reads which partition, and what holds a backlog up",
		Example: "  onceward status\n  onceward status --watch\n  onceward status --json | jq .lag",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "refresh every 2 seconds until interrupted")
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		if watch {
			screen, isFile := cmd.OutOrStdout().(*os.File)
			return a.watchStatus(ctx, group, isFile && term.IsTerminal(int(screen.Fd())))
		}
		diagnosis, err := group.Diagnose(ctx)
		if err != nil {
			return err
		}
		a.out.result(diagnosis, func() { a.printDiagnosis(diagnosis) })
		switch {
		case diagnosis.Lag == nil:
			return errors.New("the lag is unknown: " + diagnosis.KafkaError)
		case diagnosis.KafkaError != "":
			return errors.New(diagnosis.KafkaError)
		}
		return nil
	})
	return cmd
}

// watchStatus goes on through an outage, since that is when people watch. Only a first reading that fails ends it.
func (a *app) watchStatus(ctx context.Context, group *admin.Admin, onTerminal bool) error {
	const clearScreen, patience = "\x1b[H\x1b[2J", 30 * time.Second
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for first := true; ; first = false {
		reading, cancel := context.WithTimeout(ctx, patience)
		diagnosis, err := group.Diagnose(reading)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		}
		if !a.out.json {
			if onTerminal {
				fmt.Fprint(a.out.out, clearScreen)
			} else if !first {
				a.out.row()
			}
			a.out.linef("%s", time.Now().UTC().Format(time.RFC3339))
		}
		if err != nil {
			a.out.result(map[string]string{"error": err.Error()}, func() { a.out.linef("No status: %v", err) })
		} else {
			a.out.result(diagnosis, func() { a.printDiagnosis(diagnosis) })
		}
		if err := a.out.flush(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (a *app) printDiagnosis(d admin.Diagnosis) {
	a.printStatus(d.Status)
	a.out.row()
	a.printAssignments(d)
	if d.Flow != nil || len(d.HotPartitions)+len(d.HotKeys)+len(d.Limits) > 0 {
		a.out.row()
	}
	if d.Flow != nil {
		a.out.linef("Reading %.0f records a second, while %.0f arrive.", d.Flow.Reading, d.Flow.Arriving)
	}
	for _, hot := range d.HotPartitions {
		a.out.linef("Hot partition: %s/%d has %d%% of its topic's lag.", hot.Topic, hot.Partition, 100*hot.Lag/hot.TopicLag)
	}
	for _, hot := range d.HotKeys {
		key := plaintext.Shorten(hot.Key, 80)
		if hot.Sampled > 0 {
			a.out.linef("Hot key: %s has %d of the next %d records in %s/%d.", key, hot.Events, hot.Sampled, hot.Topic, hot.Partition)
		} else {
			a.out.linef("Hot key: %s has %d events in line in %s/%d, and the first is %s.", key, hot.Events, hot.Topic, hot.Partition, hot.Head)
		}
	}
	for _, limit := range d.Limits {
		a.out.linef("Limit (%s): %s.", limit.Kind, limit.Detail)
	}
}

// printAssignments numbers the members, whose ids are too long for each partition's row.
func (a *app) printAssignments(d admin.Diagnosis) {
	switch {
	case d.Members == nil:
		a.out.linef("The members are unknown: %s", d.KafkaError)
	case len(d.Members) == 0:
		a.out.linef("No worker is running.")
	default:
		a.out.row("MEMBER", "HOST", "PARTITIONS", "ID")
	}
	for i, member := range d.Members {
		partitions := 0
		for _, numbers := range member.Assignment {
			partitions += len(numbers)
		}
		a.out.row(i+1, member.Host, partitions, member.ID)
	}
	if d.Rebalancing {
		a.out.linef("The group is rebalancing.")
	}
	a.out.row()
	a.out.row("TOPIC", "PARTITION", "LAG", "MEMBER")
	for _, p := range d.Partitions {
		if p.Retry && (p.Lag == nil || *p.Lag == 0) {
			continue
		}
		owner := "-"
		if i := slices.IndexFunc(d.Members, func(m admin.Member) bool { return slices.Contains(m.Assignment[p.Topic], p.Partition) }); i >= 0 {
			owner = fmt.Sprint(i + 1)
		}
		a.out.row(p.Topic, p.Partition, orDash(p.Lag), owner)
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
		a.out.linef("Kafka refuses %s; %s", plaintext.Count(status.Outbox.Refused, "outbox record"), status.Outbox.Refusal)
	}
	a.out.row()
	a.printCounts(status.Counts)
	a.out.row("lag", orDash(status.Lag))
	if outbox := status.Outbox; outbox.Due > 0 {
		a.out.row("outbox", outbox.Records, plaintext.Count(outbox.Due, "record")+" due, the oldest for "+(time.Duration(outbox.OldestDueSeconds)*time.Second).String())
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
