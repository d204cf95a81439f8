package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/onceward/internal/plaintext"
)

// confirm returns nil if the operator agrees to the action, which completes "This will ...".
func (a *app) confirm(ctx context.Context, action string) error {
	if a.yes {
		return nil
	}
	if !isTerminal(a.stdin) {
		return usagef("this would %s; with no terminal to ask on, confirm with --yes", action)
	}
	fmt.Fprintf(a.stderr, "This will %s. Go on? [y/N] ", plaintext.Line(action))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("cancelled; nothing was changed")
		}
		return nil
	}
}
