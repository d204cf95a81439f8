package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

// formatFlag offers formats, the first being the default. --json chooses JSON too.
func (a *app) formatFlag(cmd *cobra.Command, offered ...admin.Format) *admin.Format {
	format, names := new(admin.Format), make([]string, len(offered))
	for i := range offered {
		names[i] = string(offered[i])
	}
	given := cmd.Flags().String("format", names[0], "`format`: "+strings.Join(names, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // The flag is new.
	checkArgs(cmd, func([]string) error {
		switch *format = admin.Format(strings.ToLower(*given)); {
		case !slices.Contains(offered, *format):
			return usagef("--format takes %s", strings.Join(names, ", "))
		case a.out.json && cmd.Flags().Changed("format") && *format != admin.FormatJSON:
			return usagef("--json and --format %s contradict each other", *format)
		case a.out.json:
			*format = admin.FormatJSON
		}
		return nil
	})
	return format
}

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write dead letters with their payloads, as JSON Lines or CSV",
		Example: "  onceward dlq export > letters.jsonl\n  onceward dlq export --class conflict --output conflicts.csv",
	}
	filter := filterFlags(cmd)
	letterScopeFlags(cmd, filter)
	format := a.formatFlag(cmd, admin.FormatJSON, admin.FormatCSV)
	path := cmd.Flags().StringP("output", "o", "-", "new `file` to write, which only you can read; a name in .csv chooses CSV")
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		if *path == "-" {
			_, err := group.Export(ctx, a.stdout, *filter, *format)
			return err
		}
		if strings.EqualFold(filepath.Ext(*path), ".csv") && !cmd.Flags().Changed("format") {
			*format = admin.FormatCSV
		}
		var exported int64
		err := writeNewFile(*path, func(w io.Writer) (err error) {
			exported, err = group.Export(ctx, w, *filter, *format)
			return err
		})
		if err == nil {
			a.out.result(map[string]any{"exported": exported, "file": *path}, func() {
				a.out.linef("Wrote %s to %s.", plaintext.Count(exported, nounOf(filter.Scope)), *path)
			})
		}
		return err
	})
	return cmd
}

// writeNewFile leaves no file after an error, so that no part passes for the whole.
func writeNewFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is not overwritten; remove it or choose another name", path)
	} else if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
