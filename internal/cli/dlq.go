package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) dlqCommand() *cobra.Command {
	replay := a.mendCommand(mending{act: (*admin.Admin).Replay, verb: "replay", report: "Queued %s for replay."}, &cobra.Command{
		Use:     "replay ID... | --all",
		Short:   "Run dead letters again",
		Long:    "Queue dead letters to run again, with a fresh set of attempts. A worker runs them; this does not wait for it.",
		Example: "  onceward dlq replay 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57\n  onceward dlq replay --all --yes",
	})
	discard := a.mendCommand(mending{act: (*admin.Admin).Discard, verb: "discard", report: "Discarded %s.", needsReason: true}, &cobra.Command{
		Use:     "discard ID... | --all --reason TEXT",
		Short:   "Close dead letters without applying them, and release their keys",
		Example: `  onceward dlq discard 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --reason "test order"`,
	})
	return parent("dlq", "List, replay and discard dead letters", a.listCommand(), replay, discard)
}

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List every open dead letter",
		Example: "  onceward dlq list\n  onceward dlq list --json | jq -r 'select(.class == \"transient\").id'",
		Args:    cobra.NoArgs,
		RunE: a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
			listed := 0
			for letter, err := range group.Letters(ctx) {
				if err != nil {
					return err
				}
				a.out.result(letter, func() {
					if listed == 0 {
						a.out.row("ID", "FAILED", "CLASS", "EVENT", "POSITION", "ERROR")
					}
					a.out.row(letter.ID, letter.FailedAt.Format(time.RFC3339), letter.Class, plaintext.Shorten(cmp.Or(letter.EventID, "-"), 64),
						fmt.Sprintf("%s/%d@%d", letter.Topic, letter.Partition, letter.Offset), plaintext.Shorten(letter.Error, 200))
				})
				// Lining up columns holds rows in memory.
				if listed++; listed%1000 == 0 {
					if err := a.out.flush(); err != nil {
						return err
					}
				}
			}
			if listed == 0 && !a.out.json {
				a.out.linef("There are no dead letters.")
			}
			return nil
		}),
	}
}

// mending is an action on dead letters.
type mending struct {
	act          func(*admin.Admin, context.Context, admin.Selection, string) (admin.Outcome, error)
	verb, report string
	needsReason  bool
}

func (a *app) mendCommand(m mending, cmd *cobra.Command) *cobra.Command {
	var all bool
	var reason string
	var ids []uuid.UUID
	cmd.Flags().BoolVar(&all, "all", false, "every open dead letter, after confirmation")
	reasonFlag(cmd, &reason)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if all == (len(args) > 0) {
			return usagef("give either the ids of dead letters or --all")
		}
		for _, arg := range args {
			id, err := uuid.Parse(arg)
			if err != nil {
				return usagef("%q is not the id of a dead letter; those are in the first column of `onceward dlq list`", arg)
			}
			ids = append(ids, id)
		}
		if m.needsReason {
			return admin.RequireReason(reason)
		}
		return nil
	}
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		selection, err := a.selectLetters(ctx, group, m.verb, ids)
		if err != nil {
			return err
		}
		outcome, err := m.act(group, ctx, selection, reason)
		a.out.result(outcome, func() {
			for _, skipped := range outcome.Skipped {
				a.out.linef("Skipped %s: %s.", skipped.ID, skipped.Why)
			}
			a.out.linef(m.report, plaintext.Count(outcome.Done, "dead letter"))
		})
		if err == nil && len(outcome.Skipped) > 0 {
			return fmt.Errorf("could not %s %s", m.verb, plaintext.Count(len(outcome.Skipped), "dead letter"))
		}
		return err
	})
	return cmd
}

// selectLetters picks the given letters or, with none given, all that the operator then confirms.
func (a *app) selectLetters(ctx context.Context, group *admin.Admin, verb string, ids []uuid.UUID) (admin.Selection, error) {
	if len(ids) > 0 {
		return group.Select(ctx, ids...)
	}
	selection, err := group.SelectAll(ctx)
	if err == nil && selection.Len() > 0 {
		err = a.confirm(ctx, verb+" "+plaintext.Count(selection.Len(), "dead letter"))
	}
	return selection, err
}
