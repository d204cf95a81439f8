package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/console"
	"example.com/onceward/internal/monitoring"
	"example.com/onceward/worker/admin"
)

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "console",
		Short: "Serve the web console until stopped",
		Long: "Serve the web console until SIGINT or SIGTERM, and print the links that sign in to it.\n" +
			"With ONCEWARD_OPERATORS set it prints no token, and each operator signs in with their own.",
		Example: "  onceward console\n  onceward console --console-addr 127.0.0.1:0 --json",
		Args:    cobra.NoArgs,
		RunE:    a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error { return a.serveConsole(ctx, group) }),
	}
}

func (a *app) serveConsole(ctx context.Context, group *admin.Admin) error {
	log, flushLog := monitoring.SummariseFloods(a.settings.engine.Logger)
	defer flushLog()
	site, err := console.Listen(a.settings.consoleAddr, console.Options{
		Admin: group, Service: a.service, Group: a.settings.engine.Group,
		Operators: a.settings.operators, PublicURL: a.settings.consoleURL, Logger: log,
	})
	if err != nil {
		return err
	}
	defer site.Close()
	// A wrong database or group is told now, and not on every page.
	if _, err := group.Runs(ctx, admin.Page{Limit: 1}); err != nil {
		return err
	}
	access := site.Access()
	a.out.result(access, func() { access.Print(a.out.out) })
	if err := a.out.flush(); err != nil {
		return err
	}
	return site.Serve(ctx)
}
