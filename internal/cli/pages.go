package cli

import (
	"fmt"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

const (
	// tableRows is the length of a table that was given no --limit.
	tableRows = 50
	// rowsAtOnce bounds memory: lining up columns holds the rows.
	rowsAtOnce = admin.MaxPageRows
)

// paging is the stretch of a list that was asked for. Without --limit, limit is 0.
type paging struct {
	after uuid.UUID
	limit int
}

func pageFlags(cmd *cobra.Command) *paging {
	p := &paging{}
	cmd.Flags().IntVar(&p.limit, "limit", 0, fmt.Sprintf("most `rows` to print (default %d, and all with --json)", tableRows))
	after := cmd.Flags().String("after", "", "start after the row with this `id`")
	checkArgs(cmd, func([]string) (err error) {
		if cmd.Flags().Changed("limit") && p.limit < 1 {
			return usagef("--limit must be 1 or more")
		}
		if cmd.Flags().Changed("after") {
			if p.after, err = uuid.Parse(*after); err != nil {
				return usagef("--after takes the id of the last row of the page before")
			}
		}
		return nil
	})
	return p
}

// listing is a list that is read a page at a time, and its form as a table.
type listing[T any] struct {
	read      func(admin.Page) (admin.Paged[T], error)
	header    []any
	cells     func(T) []any
	printNone func()
}

func printPages[T any](a *app, p *paging, list listing[T]) error {
	limit := p.limit
	if limit == 0 && !a.out.json {
		limit = tableRows
	}
	page, printed := admin.Page{After: p.after, Limit: rowsAtOnce}, 0
	for {
		if limit > 0 {
			page.Limit = min(rowsAtOnce, limit-printed)
		}
		found, err := list.read(page)
		if err != nil {
			return err
		}
		for _, item := range found.Items {
			a.out.result(item, func() {
				if printed == 0 {
					a.out.row(list.header...)
				}
				a.out.row(list.cells(item)...)
			})
			printed++
		}
		if err := a.out.flush(); err != nil {
			return err
		}
		if page.After = found.Next; page.After == uuid.Nil {
			break
		}
		if limit > 0 && printed >= limit {
			a.notef("There are more. For the next page add --after %s", page.After)
			return nil
		}
	}
	switch {
	case printed > 0 || a.out.json:
	case p.after != uuid.Nil:
		a.out.linef("There are no more.")
	default:
		list.printNone()
	}
	return nil
}
