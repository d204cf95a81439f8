package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

var errBooksWrong = errors.New("the books are wrong")

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Check the counts and the domain's books against the rows",
		Long:    "Check the counts and the domain's books against the rows, in one snapshot. Workers may keep running.",
		Example: "  onceward verify",
		Args:    cobra.NoArgs,
		RunE: a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
			result, err := group.Verify(ctx)
			if err != nil {
				return err
			}
			a.out.result(result, func() {
				a.printCounts(result.Counts)
				a.out.row()
				for _, check := range result.Checks {
					if check.Fault == "" {
						a.out.linef("ok     %s", check.Name)
					} else {
						a.out.linef("FAULT  %s: %s", check.Name, check.Fault)
					}
				}
			})
			if !result.OK {
				return errBooksWrong
			}
			return nil
		}),
	}
}
