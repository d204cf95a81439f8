package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Make a named operator's token, and its line for the operators file",
		Long: "Make a named operator's token. The line for the operators file, which holds only the token's hash, goes to\n" +
			"standard output. The token goes to standard error, and is stored nowhere.",
		Example: "  onceward token on-call >> operators.txt\n  onceward token auditor --role viewer >> operators.txt",
	}
	role := cmd.Flags().String("role", string(admin.RoleOperator), "`role`: operator, or viewer for read-only")
	checkArgs(cmd, func(args []string) error {
		if len(args) != 1 {
			return usagef("give the operator's name")
		}
		return nil
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		a.started = true
		token, line, err := admin.NewToken(args[0], admin.Role(*role))
		if err == nil {
			a.out.result(map[string]string{"name": args[0], "role": *role, "token": token, "line": line}, func() {
				a.out.linef("%s", line)
				a.notef("Give this to %s; it is not shown again:\nONCEWARD_TOKEN=%s", args[0], token)
			})
		}
		return err
	}
	return cmd
}

// loadOperators reads the operators file, if there is one, and finds out whose token was given.
func (s *settings) loadOperators() (err error) {
	if s.operatorsFile == "" {
		if s.token != "" {
			return errors.New("ONCEWARD_TOKEN is set, but there is no ONCEWARD_OPERATORS file to check it against")
		}
		return nil
	}
	if s.operators, err = admin.LoadOperators(s.operatorsFile); err != nil {
		return fmt.Errorf("ONCEWARD_OPERATORS: %w", err)
	}
	if s.signedIn = (admin.Operator{Name: "guest", Role: admin.RoleViewer}); s.token == "" {
		return nil
	}
	var known bool
	if s.signedIn, known = s.operators.Identify(s.token); !known {
		return errors.New("ONCEWARD_TOKEN is not the token of anyone in the ONCEWARD_OPERATORS file")
	}
	return nil
}

// mayAct refuses a change, before any of it is made, to whoever may only look.
func (s *settings) mayAct() error {
	switch {
	case s.operators == nil || s.signedIn.Role == admin.RoleOperator:
		return nil
	case s.token == "":
		return usagef("operators are named here, so set ONCEWARD_TOKEN to your token; nothing was changed")
	}
	return fmt.Errorf("%s is a viewer, and may only look; nothing was changed", s.signedIn.Name)
}

// withOperator is withAdmin for a command that changes something.
func (a *app) withOperator(run func(ctx context.Context, group *admin.Admin, args []string) error) runFunc {
	return a.withAdmin(func(ctx context.Context, group *admin.Admin, args []string) error {
		if err := a.settings.mayAct(); err != nil {
			return err
		}
		return run(ctx, group, args)
	})
}
