// Package cli is the onceward command line. It reads settings, calls packages worker and admin, and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

const (
	exitFine   = 0
	exitFailed = 1
	exitUsage  = 2
)

// Main runs the process's command line and exits. SIGINT or SIGTERM asks the command to stop; a second one kills.
func Main(service worker.Service) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, service, os.Args[1:], os.Stdin, os.Stdout, os.Stderr, os.Getenv))
}

// Run runs one command and returns its exit status: 0 fine, 1 failed or found a fault, 2 wrong usage.
// args leaves out the program's name. Logs go to stderr from several goroutines.
func Run(ctx context.Context, service worker.Service, args []string, stdin io.Reader, stdout, stderr io.Writer, getenv func(string) string) int {
	app := &app{service: service, stdin: stdin, stdout: stdout, stderr: stderr, getenv: getenv, out: newPrinter(stdout), settings: newSettings(service.Describe())}
	root := app.rootCommand()
	// Given nil, cobra would read the process's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	finishHelp(root)

	err := root.ExecuteContext(ctx)
	if flushErr := app.out.flush(); err == nil {
		err = flushErr
	}
	if err == nil {
		return exitFine
	}
	message := strings.Join(strings.Fields(err.Error()), " ")
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	fmt.Fprintln(stderr, "onceward:", plaintext.Line(message))
	if _, isInput := errors.AsType[admin.InputError](err); isInput || !app.started {
		return exitUsage
	}
	return exitFailed
}

// app is one run of the command line.
type app struct {
	service worker.Service
	stdin   io.Reader
	// stdout is for output that brings its own format; all else goes through out.
	stdout   io.Writer
	stderr   io.Writer
	getenv   func(string) string
	out      *printer
	settings *settings
	yes      bool
	// started is set once the arguments and settings are accepted. Any error before that is wrong usage.
	started bool
}

func usagef(format string, args ...any) error { return admin.InputError(fmt.Sprintf(format, args...)) }

func (a *app) rootCommand() *cobra.Command {
	root := parent("onceward", "Apply Kafka events to Postgres exactly once",
		a.setupCommand(), a.runCommand(), a.sendCommand(), a.statusCommand(), a.verifyCommand(),
		a.dlqCommand(), a.retryCommand(), a.eventCommand(), a.auditCommand(), a.tokenCommand(), a.consoleCommand(),
		a.offsetsCommand(), a.pauseCommand(), a.resumeCommand(), a.relayCommand(), a.idsCommand())
	root.Long = root.Short + ".\n\nEach setting is a flag and a variable: --database-url is ONCEWARD_DATABASE_URL. The flag wins.\n" +
		"Exit status: 0 fine, 1 failed or found a fault, 2 wrong usage."
	root.Example = "  export ONCEWARD_DATABASE_URL=postgres://localhost/books\n  onceward setup\n  onceward run &\n  onceward send events.jsonl\n  onceward verify"
	root.Version = describeVersion(a.service.Describe().Name)
	root.SetVersionTemplate("onceward {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	flags.BoolVar(&a.out.json, "json", false, "print one JSON object a line")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask for confirmation")
	a.settings.register(flags)
	return root
}

// parent is a command that only holds others. Left to cobra, a misspelt subcommand would print help and exit 0.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2, RunE: refuseUnknown}
	cmd.AddCommand(children...)
	return cmd
}

func refuseUnknown(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		cmd.PrintErr(cmd.UsageString())
		return errors.New("name a command")
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
}

type runFunc = func(cmd *cobra.Command, args []string) error

// withSettings runs a command once the settings are read and found right.
func (a *app) withSettings(run func(ctx context.Context, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		_, databaseOptional := cmd.Annotations[worksWithoutDatabase]
		if err := a.settings.load(cmd.Flags(), a.getenv, a.stderr, databaseOptional); err != nil {
			return err
		}
		a.started = true
		return run(cmd.Context(), args)
	}
}

// worksWithoutDatabase is an annotation for commands.
const worksWithoutDatabase = "works-without-database"

func (a *app) withAdmin(run func(ctx context.Context, group *admin.Admin, args []string) error) runFunc {
	return a.withSettings(func(ctx context.Context, args []string) error {
		group, err := a.openAdmin(ctx)
		if err != nil {
			return err
		}
		defer group.Close()
		return run(ctx, group, args)
	})
}

func (a *app) openAdmin(ctx context.Context) (*admin.Admin, error) {
	group, err := admin.Open(ctx, a.settings.engine, a.service.Describe())
	switch {
	case err != nil:
		return nil, err
	case a.settings.operators != nil:
		return group.For(a.settings.signedIn), nil
	case a.settings.operator != "":
		return group.As(a.settings.operator), nil
	}
	return group, nil
}
