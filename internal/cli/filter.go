package cli

import (
	"context"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

// checkArgs adds to what a command checks before it reads the settings.
func checkArgs(cmd *cobra.Command, check func(args []string) error) {
	earlier := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if earlier != nil {
			if err := earlier(cmd, args); err != nil {
				return err
			}
		}
		return check(args)
	}
}

// filterValue is one filter's flag. It refuses what would make an action wider than it was typed:
// a shell variable that came out empty, and a second value that would silently replace the first.
type filterValue struct{ text string }

func (v *filterValue) String() string { return v.text }
func (v *filterValue) Type() string   { return "string" }

func (v *filterValue) Set(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return usagef("it is empty")
	case v.text != "":
		return usagef("it can be given only once")
	}
	v.text = text
	return nil
}

func addFilterFlags(cmd *cobra.Command, filter *admin.Filter) {
	values := map[string]*filterValue{}
	for _, field := range admin.FilterFields {
		values[field.Name] = &filterValue{}
		cmd.Flags().Var(values[field.Name], field.Name, field.Help)
	}
	checkArgs(cmd, func([]string) (err error) {
		*filter, err = admin.ParseFilter(func(name string) string { return values[name].text })
		return err
	})
}

// filterFlags is for a command that takes no argument. The filter is filled in before it runs.
func filterFlags(cmd *cobra.Command) *admin.Filter {
	filter := &admin.Filter{}
	cmd.Args = cobra.NoArgs
	addFilterFlags(cmd, filter)
	return filter
}

func letterScopeFlags(cmd *cobra.Command, filter *admin.Filter) {
	retrying := cmd.Flags().Bool("retrying", false, "events that wait for a retry, in place of dead letters")
	closed := cmd.Flags().Bool("closed", false, "letters that have been applied or discarded, in place of open ones")
	cmd.MarkFlagsMutuallyExclusive("retrying", "closed")
	checkArgs(cmd, func([]string) error {
		if *retrying {
			filter.Scope = admin.ScopeRetrying
		} else if *closed {
			filter.Scope = admin.ScopeClosed
		}
		return nil
	})
}

func nounOf(scope admin.LetterScope) string {
	switch scope {
	case admin.ScopeRetrying:
		return "waiting event"
	case admin.ScopeClosed:
		return "closed letter"
	default:
		return "dead letter"
	}
}

// target is what an action was pointed at: ids or, with none, all that match the filter.
type target struct {
	ids    []uuid.UUID
	filter admin.Filter
}

func targetFlags(cmd *cobra.Command, scope admin.LetterScope) *target {
	t := &target{}
	all := cmd.Flags().Bool("all", false, "every "+nounOf(scope))
	addFilterFlags(cmd, &t.filter)
	checkArgs(cmd, func(args []string) error {
		if bulk := *all || !t.filter.IsZero(); bulk == (len(args) > 0) {
			return usagef("give either the ids of %ss or --all, or a filter such as --cause", nounOf(scope))
		}
		t.filter.Scope = scope
		for _, arg := range args {
			id, err := letterID.parse(arg)
			if err != nil {
				return err
			}
			t.ids = append(t.ids, id)
		}
		return nil
	})
	return t
}

func (t *target) isBulk() bool { return len(t.ids) == 0 }

func (t *target) pick(ctx context.Context, group *admin.Admin) (admin.Selection, error) {
	if t.isBulk() {
		return group.SelectWhere(ctx, t.filter)
	}
	return group.SelectIn(ctx, t.filter.Scope, t.ids...)
}

// count writes "2 dead letters".
func (t *target) count(n int) string { return plaintext.Count(n, nounOf(t.filter.Scope)) }

// idKind names a kind of id, and the command that lists those.
type idKind struct{ noun, lister, hint string }

var (
	letterID = idKind{"a dead letter", "dlq list", ", and `onceward event show` finds one by its event id"}
	runID    = idKind{"a run", "dlq runs", ""}
)

func (k idKind) parse(text string) (uuid.UUID, error) {
	id, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil {
		return id, usagef("%q is not the id of %s; those are in the first column of `onceward %s`%s", text, k.noun, k.lister, k.hint)
	}
	return id, nil
}

// argument makes a command take exactly one id, which is filled in before it runs.
func (k idKind) argument(cmd *cobra.Command) *uuid.UUID {
	id := new(uuid.UUID)
	checkArgs(cmd, func(args []string) (err error) {
		if len(args) != 1 {
			return usagef("give the id of %s, from `onceward %s`", k.noun, k.lister)
		}
		*id, err = k.parse(args[0])
		return err
	})
	return id
}
