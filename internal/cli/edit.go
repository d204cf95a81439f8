package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/store"
	"example.com/onceward/worker/admin"
)

func (a *app) editCommand() *cobra.Command {
	var path, reason string
	var verbatim bool
	cmd := &cobra.Command{
		Use:   "edit ID [--file F] --reason TEXT",
		Short: "Give a dead letter another payload, from a file or in $EDITOR",
		Long: "Give a dead letter another payload for its next replay. The decoder checks it, and the original is kept.\n" +
			"The event id must stay, unless there was none or the letter is a conflict.",
		Example: `  onceward dlq edit 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --reason "currency was lower case"` + "\n" +
			`  onceward dlq edit 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --file fixed.json --reason "from the producer's log"`,
	}
	id := letterID.argument(cmd)
	cmd.Flags().StringVar(&path, "file", "", "`file` that holds the new payload, or - for standard input")
	cmd.Flags().BoolVar(&verbatim, "verbatim", false, "keep a byte order mark and final line breaks")
	reasonFlag(cmd, &reason)
	checkArgs(cmd, func([]string) error { return admin.RequireReason(reason) })
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		detail, err := group.Show(ctx, *id)
		if err != nil {
			return err
		}
		if detail.State != store.StateDead {
			return fmt.Errorf("only a dead letter can be edited, and this one is %s", detail.State)
		}
		save := func(path string) error {
			value, err := a.readPayload(ctx, path, detail.Payload(), verbatim)
			if err != nil {
				return err
			}
			edit, err := group.Edit(ctx, a.service, admin.EditRequest{Letter: *id, Version: detail.Version, Value: value, Reason: reason})
			if err == nil {
				a.out.result(edit, func() { a.printSavedEdit(detail, edit) })
			}
			return err
		}
		if cmd.Flags().Changed("file") {
			return save(path)
		}
		return a.inEditor(ctx, detail.Payload(), save)
	})
	return cmd
}

func (a *app) printSavedEdit(detail admin.Detail, edit admin.Edit) {
	a.out.block("", payloadDiff(detail.Value, edit.Value))
	if edit.State == admin.EditPending {
		a.out.linef("Saved. Before it can be replayed, a second operator must run: onceward dlq approve %s", edit.Letter)
	} else {
		a.out.linef("Saved. To apply it: onceward dlq replay %s --wait", edit.Letter)
	}
}

var errUnchanged = errors.New("the payload is unchanged, so no edit was saved")

// readPayload undoes what editors and shells add to a text file. A replacement for a binary payload is left as it is.
func (a *app) readPayload(ctx context.Context, path string, current admin.Bytes, verbatim bool) ([]byte, error) {
	input, err := a.openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	value, err := io.ReadAll(io.LimitReader(input, admin.MaxEditBytes+1))
	if err != nil {
		return nil, err
	}
	if len(value) > admin.MaxEditBytes {
		return nil, usagef("the payload is over %d MiB", admin.MaxEditBytes>>20)
	}
	if bytes.Equal(value, current) {
		return nil, errUnchanged
	}
	if verbatim || plaintext.IsBinary(current) {
		return value, nil
	}
	if value, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), value); err != nil {
		return nil, err
	}
	if value = bytes.TrimRight(value, "\r\n"); bytes.Equal(value, current) {
		return nil, errUnchanged
	}
	return value, nil
}

// inEditor lets the operator change a private copy of the payload, and calls save with its path.
// A draft that was refused stays on disk, so that the work is not lost.
func (a *app) inEditor(ctx context.Context, payload []byte, save func(path string) error) error {
	editor := cmp.Or(a.getenv("VISUAL"), a.getenv("EDITOR"))
	if editor == "" {
		return usagef("give the new payload with --file, or set EDITOR")
	}
	folder, err := os.MkdirTemp(a.getenv("TMPDIR"), "onceward-edit-")
	if err != nil {
		return err
	}
	draft := filepath.Join(folder, "payload")
	if err = os.WriteFile(draft, payload, 0o600); err == nil {
		err = a.runEditor(ctx, editor, draft)
	}
	if err == nil {
		if err = save(draft); errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		if err != nil && !errors.Is(err, errUnchanged) {
			return fmt.Errorf("%w; your draft is in %s, for --file", err, draft)
		}
	}
	return errors.Join(err, os.RemoveAll(folder))
}

func (a *app) runEditor(ctx context.Context, editor, path string) error {
	// As for git, the variable is a shell command, and may have arguments.
	// Ctrl-C belongs to the editor while it runs: killing it would leave the terminal raw.
	command := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", editor+` "$1"`, "sh", path)
	command.Stdin, command.Stdout, command.Stderr = a.stdin, a.stderr, a.stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("the editor failed, so no edit was saved: %w", err)
	}
	return nil
}
