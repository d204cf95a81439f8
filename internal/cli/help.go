package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// flagWords are what the shell offers as a flag's value, by the flag's name.
var flagWords = map[string][]string{
	"from": {"beginning", "end", "committed"}, "to": {"beginning", "end", "committed"}, "uncommitted": {"beginning", "end"},
	"class": {"transient", "permanent", "bug", "conflict"}, "role": {"operator", "viewer"},
	"ordering": {"strict", "retry", "none"}, "log-level": {"debug", "info", "warn", "error"}, "log-format": {"text", "json"},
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
