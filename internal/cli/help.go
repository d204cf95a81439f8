package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagWords are what the shell offers as a flag's value, by the flag's name.
var flagWords = map[string][]string{
	"from": {"beginning", "end", "committed"}, "to": {"beginning", "end", "committed"}, "uncommitted": {"beginning", "end"},
	"class": {"transient", "permanent", "bug", "conflict"}, "role": {"operator", "viewer"},
	"ordering": {"strict", "retry", "none"}, "log-level": {"debug", "info", "warn", "error"}, "log-format": {"text", "json"},
}

// showSettings are the commands whose help lists the settings. Elsewhere those would push the command's own flags off the screen.
var showSettings = []string{"run", "relay", "setup", "console"}

func usageWithoutSettings(cmd *cobra.Command) error {
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "json" && flag.Name != "yes" })
	err := cmd.Root().UsageFunc()(cmd)
	fmt.Fprintln(cmd.OutOrStderr(), "\nThe settings that `onceward --help` lists apply too.")
	return err
}

// finishHelp adds completion, and gives each command that only holds others the first example of each of them.
func finishHelp(cmd *cobra.Command) {
	if !cmd.HasParent() {
		cmd.InitDefaultCompletionCmd()
	}
	if cmd.Name() == "completion" {
		cmd.Example = "  source <(onceward completion bash)\n  onceward completion fish > ~/.config/fish/completions/onceward.fish"
		// With nothing to run, cobra would answer an unknown shell with help and exit 0.
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, refuseUnknown
		return
	}
	if cmd.HasParent() && !cmd.Parent().HasParent() && !slices.Contains(showSettings, cmd.Name()) {
		cmd.SetUsageFunc(usageWithoutSettings)
	}
	for name, words := range flagWords {
		if cmd.Flags().Lookup(name) != nil || cmd.PersistentFlags().Lookup(name) != nil {
			// It fails only for a flag that has its words already.
			_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	var examples []string
	for _, child := range cmd.Commands() {
		finishHelp(child)
		first, _, _ := strings.Cut(child.Example, "\n")
		examples = append(examples, first)
	}
	if cmd.Example == "" {
		cmd.Example = strings.Join(examples, "\n")
	}
}
