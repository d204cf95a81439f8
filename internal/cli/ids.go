package cli

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/idlist"
	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) idsCommand() *cobra.Command {
	return parent("ids", "Load the event ids that another consumer has processed", a.importCommand())
}

func (a *app) importCommand() *cobra.Command {
	var layout idlist.Options
	var reason string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Mark the ids in a file, or - for standard input, as processed",
		Long: "Mark event ids as processed, so that their events count as duplicates. Run it before `setup`; it is safe to repeat.\n" +
			"It reads one id a line, CSV, TSV, psql's and mysql's tables and JSON, gzipped or not. All are loaded, or none.",
		Example: "  onceward ids import processed.csv --dry-run\n" +
			"  onceward ids import export.tsv.gz --column message_key\n" +
			`  psql "$OLD" -c '\copy (SELECT event_id FROM inbox) TO STDOUT CSV HEADER' | onceward ids import -`,
		Annotations: map[string]string{worksWithoutDatabase: ""},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("ids import takes one file, or - for standard input")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&layout.Column, "column", "", "`name` of the column or JSON field that holds the id, or the column's number from 1")
	cmd.Flags().BoolVar(&layout.Verbatim, "verbatim", false, "take each line as an id, whatever it holds")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only read the file, and show its first ids")
	cmd.MarkFlagsMutuallyExclusive("column", "verbatim")
	reasonFlag(cmd, &reason)
	cmd.RunE = a.withSettings(func(ctx context.Context, args []string) error {
		input, err := a.openInput(ctx, args[0])
		if err != nil {
			return err
		}
		defer input.Close()
		ids := idlist.Read(input, layout)
		if dryRun {
			result, err := admin.PreviewIDs(ids)
			if err == nil {
				a.printImport(result, "Nothing was loaded.")
			}
			return err
		}
		return a.importIDs(ctx, ids, admin.ImportOptions{Source: args[0], Reason: reason})
	})
	return cmd
}

func (a *app) importIDs(ctx context.Context, ids iter.Seq2[string, error], options admin.ImportOptions) error {
	if err := a.settings.mayAct(); err != nil {
		return err
	}
	group, err := a.openAdmin(ctx)
	if err != nil {
		return err
	}
	defer group.Close()
	result, err := group.ImportIDs(ctx, ids, options)
	if err != nil {
		return fmt.Errorf("no id was loaded: %w", err)
	}
	a.printImport(result, fmt.Sprintf("New: %d. Repeated or known already: %d.", result.Added, result.Read-result.Added))
	return nil
}

func (a *app) printImport(result admin.ImportResult, outcome string) {
	a.out.result(result, func() {
		a.out.linef("Read %s, starting with %q.", plaintext.Count(result.Read, "id"), result.First)
		a.out.linef("%s", outcome)
		if result.Overlap > 0 {
			a.out.linef("The workers had read %s of these before, such as %q; both consumers may have applied them.",
				plaintext.Count(result.Overlap, "event"), result.OverlapExample)
		}
	})
}

// openInput opens a file, or standard input for "-". Reading fails once ctx ends, even on an idle pipe.
func (a *app) openInput(ctx context.Context, path string) (io.ReadCloser, error) {
	source := io.NopCloser(a.stdin)
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	input, feed := io.Pipe()
	release := context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })
	go func() {
		defer source.Close()
		defer release()
		_, err := io.Copy(feed, source)
		feed.CloseWithError(err)
	}()
	return input, nil
}
