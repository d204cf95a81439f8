package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) auditCommand() *cobra.Command {
	var filter admin.AuditFilter
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List who did what, when and why, newest first",
		Example: "  onceward audit\n  onceward audit --action discard --by on-call --json",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar((*string)(&filter.Action), "action", "", "only this `action`, such as replay, edit, discard or pause")
	cmd.Flags().StringVar(&filter.Operator, "by", "", "only the actions of this `operator`")
	paging := pageFlags(cmd)
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		return printPages(a, paging, listing[admin.AuditEntry]{
			read:   func(page admin.Page) (admin.Paged[admin.AuditEntry], error) { return group.Audit(ctx, filter, page) },
			header: []any{"WHEN", "OPERATOR", "DATABASE ROLE", "ACTION", "WHY", "WHAT"},
			cells: func(entry admin.AuditEntry) []any {
				return []any{stamp(entry.At), entry.Operator, entry.DBRole, entry.Action,
					plaintext.Shorten(cmp.Or(entry.Reason, "-"), longestReason), cmp.Or(entry.Brief(), "-")}
			},
			printNone: func() { a.out.linef("The audit trail has no such entries.") },
		})
	})
	return cmd
}
