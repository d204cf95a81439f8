package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func (a *app) discardCommand() *cobra.Command {
	return a.mendCommand(mending{
		act: (*admin.Admin).Discard, scope: admin.ScopeOpen, verb: "discard", past: "Discarded", final: true,
	}, &cobra.Command{
		Use:   "discard ID... | --all | FILTER --reason TEXT",
		Short: "Close dead letters without applying them, and release their keys",
		Long:  "Close dead letters without applying them, and release their keys. Later copies count as duplicates. It cannot be undone.",
		Example: `  onceward dlq discard 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --reason "test order"` + "\n" +
			`  onceward dlq discard --class conflict --since 1h --reason "the producer reused ids"`,
	})
}

func (a *app) eraseCommand() *cobra.Command {
	return a.mendCommand(mending{
		act: (*admin.Admin).Erase, scope: admin.ScopeClosed, verb: "erase", past: "Erased", final: true,
	}, &cobra.Command{
		Use:     "erase ID... | --all | FILTER --reason TEXT",
		Short:   "Remove the payloads of closed letters, and keep their ids",
		Long:    "Remove the payloads of letters that have been applied or discarded. Their ids stay. Copies in Kafka are not touched.",
		Example: `  onceward dlq erase --key o-1042 --reason "erasure request"`,
	})
}

func (a *app) retryCommand() *cobra.Command {
	return parent("retry", "Act on events that wait for a retry", a.mendCommand(mending{
		act: (*admin.Admin).RetryNow, scope: admin.ScopeRetrying, verb: "bring forward", past: "Brought forward", allByDefault: true,
	}, &cobra.Command{
		Use:     "now [ID... | --all | FILTER]",
		Short:   "Bring waiting retries forward",
		Long:    "Make the next attempt of waiting events due now. `onceward dlq list --retrying` lists them.",
		Example: "  onceward retry now\n  onceward retry now --error \"lock timeout\" --yes",
	}))
}

// mending is an action that is done by the time the command ends.
type mending struct {
	act        func(*admin.Admin, context.Context, admin.Selection, string) (admin.Outcome, error)
	scope      admin.LetterScope
	verb, past string
	// final actions cannot be undone, and need a reason.
	final bool
	// allByDefault is for an action so harmless that it needs no --all.
	allByDefault bool
}

func (a *app) mendCommand(m mending, cmd *cobra.Command) *cobra.Command {
	var reason string
	reasonFlag(cmd, &reason)
	if m.allByDefault {
		checkArgs(cmd, func(args []string) error {
			if len(args) > 0 || cmd.Flags().Changed("all") {
				return nil
			}
			return cmd.Flags().Set("all", "true")
		})
	}
	target := targetFlags(cmd, m.scope)
	if m.final {
		checkArgs(cmd, func([]string) error { return admin.RequireReason(reason) })
	}
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		selection, err := target.pick(ctx, group)
		if err != nil {
			return err
		}
		if target.isBulk() && selection.Len() > 0 {
			if err := a.confirm(ctx, m.verb+" "+target.count(selection.Len())); err != nil {
				return err
			}
		}
		outcome, err := m.act(group, ctx, selection, reason)
		a.out.result(outcome, func() {
			a.printSkipped(outcome.Skipped)
			if err == nil && target.isBulk() && selection.Len()+len(outcome.Skipped) == 0 {
				a.printNoLetters(target.filter)
			} else {
				a.out.linef("%s %s.", m.past, target.count(outcome.Done))
			}
		})
		if err == nil && len(outcome.Skipped) > 0 {
			return fmt.Errorf("could not %s %s", m.verb, target.count(len(outcome.Skipped)))
		}
		return err
	})
	return cmd
}

func (a *app) printSkipped(skipped []admin.Skipped) {
	for _, letter := range skipped[:min(len(skipped), tableRows)] {
		a.out.linef("Skipped %s: %s.", letter.ID, letter.Why)
	}
	if more := len(skipped) - tableRows; more > 0 {
		a.out.linef("Skipped %d more.", more)
	}
}
