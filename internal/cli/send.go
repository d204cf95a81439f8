package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) sendCommand() *cobra.Command {
	var options admin.SendOptions
	cmd := &cobra.Command{
		Use:         "send FILE",
		Short:       "Publish a JSON Lines file, or - for standard input",
		Long:        "Publish each line as a record, under the domain's key. A malformed line goes as it is, so that poison can be tried.",
		Example:     "  onceward send events.jsonl\n  zcat events.jsonl.gz | onceward send -",
		Annotations: map[string]string{worksWithoutDatabase: ""},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("send takes one file, or - for standard input")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&options.Topic, "topic", "", "the `topic` to publish to (default the first of --topics)")
	reasonFlag(cmd, &options.Reason)
	cmd.RunE = a.withSettings(func(ctx context.Context, args []string) error {
		if err := a.settings.mayAct(); err != nil {
			return err
		}
		input := a.stdin
		if options.Source = args[0]; options.Source != "-" {
			file, err := os.Open(options.Source)
			if err != nil {
				return err
			}
			defer file.Close()
			input = file
		}
		result, err := a.send(ctx, input, options)
		if err != nil && result.Sent == 0 {
			return err
		}
		a.out.result(result, func() {
			a.out.linef("Sent %s to %s.", plaintext.Count(result.Sent, "record"), result.Topic)
			if result.Keyless > 0 && a.service.Describe().Key != nil {
				a.out.linef("Found no key in %s.", plaintext.Count(result.Keyless, "line"))
			}
		})
		if err != nil {
			return fmt.Errorf("stopped before the end: %w", err)
		}
		return nil
	})
	return cmd
}

func (a *app) send(ctx context.Context, input io.Reader, options admin.SendOptions) (admin.SendResult, error) {
	config := a.settings.engine
	if config.DatabaseURL == "" {
		config.Logger.Warn("ONCEWARD_DATABASE_URL is not set, so this is left out of the audit trail")
		return admin.Publish(ctx, config, a.service.Describe(), input, options.Topic)
	}
	group, err := a.openAdmin(ctx)
	if err != nil {
		return admin.SendResult{}, err
	}
	defer group.Close()
	return group.Send(ctx, input, options)
}
