package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func (a *app) approveCommand() *cobra.Command {
	return a.reviewCommand(verdict{act: (*admin.Admin).Approve, verb: "approve", report: "Approved. To apply it: onceward dlq replay %s --wait"}, &cobra.Command{
		Use:     "approve ID",
		Short:   "Let another operator's edit be replayed",
		Long:    "Show the edit that a dead letter has pending, and approve it once confirmed. Its author cannot.",
		Example: `  onceward dlq approve 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --reason "matches the bank's statement"`,
	})
}

func (a *app) rejectCommand() *cobra.Command {
	cmd := a.reviewCommand(verdict{act: (*admin.Admin).Reject, verb: "reject", report: "Rejected. Letter %s is as it was before that edit."}, &cobra.Command{
		Use:     "reject ID --reason TEXT",
		Short:   "Turn down a pending edit, or withdraw your own",
		Example: `  onceward dlq reject 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --reason "wrong merchant"`,
	})
	checkArgs(cmd, func([]string) error { return admin.RequireReason(cmd.Flag("reason").Value.String()) })
	return cmd
}

// verdict is what a reviewer does to a pending edit.
type verdict struct {
	act          func(*admin.Admin, context.Context, uuid.UUID, string) (admin.Edit, error)
	verb, report string
}

func (a *app) reviewCommand(v verdict, cmd *cobra.Command) *cobra.Command {
	var reason string
	id := letterID.argument(cmd)
	seen := cmd.Flags().String("edit", "", "`id` of the edit that you have read, so that --yes cannot cover a newer one")
	reasonFlag(cmd, &reason)
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		detail, err := group.Show(ctx, *id)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(detail.Edits, func(edit admin.Edit) bool { return edit.State == admin.EditPending })
		if i < 0 {
			return errors.New("the letter has no edit that awaits approval")
		}
		pending := detail.Edits[i]
		if cmd.Flags().Changed("edit") && *seen != pending.ID.String() {
			return fmt.Errorf("the pending edit is %s, and not the one that you named; nothing was changed", pending.ID)
		}
		if err := a.aside(func() { a.printEdit(detail, pending) }); err != nil {
			return err
		}
		if err := a.confirm(ctx, v.verb+" the edit above"); err != nil {
			return err
		}
		reviewed, err := v.act(group, ctx, pending.ID, reason)
		if err == nil {
			a.out.result(reviewed, func() { a.out.linef(v.report, reviewed.Letter) })
		}
		return err
	})
	return cmd
}
