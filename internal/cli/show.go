package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a dead letter's origin, headers, payload, attempts, edits and what it holds up",
		Example: "  onceward dlq show 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57\n" +
			"  onceward dlq show 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 --payload > event.json",
	}
	id := letterID.argument(cmd)
	payloadOnly := cmd.Flags().Bool("payload", false, "print only the payload that a replay would use; exact bytes, unless to a terminal")
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		detail, err := group.Show(ctx, *id)
		switch {
		case err != nil:
			return err
		case !*payloadOnly:
			a.out.result(detail, func() { a.printDetail(detail) })
		case detail.Erased:
			return errors.New("its payload has been erased")
		case a.out.json || isTerminal(a.stdout):
			a.out.result(map[string]admin.Bytes{"payload": detail.Payload()}, func() { a.out.block("", payloadText(detail.Payload())) })
		default:
			_, err = a.stdout.Write(detail.Payload())
		}
		return err
	})
	return cmd
}

func (a *app) printDetail(d admin.Detail) {
	a.printFacts(d)
	if len(d.Headers) > 0 {
		a.out.heading("Headers")
	}
	for _, header := range d.Headers {
		a.out.linef("  %s: %s", header.Key, header.Value)
	}
	if d.Erased {
		a.out.heading("Its payloads have been erased")
	} else {
		a.out.heading("Payload as read, %s", plaintext.Count(len(d.Value), "byte"))
		a.out.block("  ", payloadText(d.Value))
	}
	for _, attempt := range d.History {
		a.out.heading("Failed at %s: %s, %s", stamp(attempt.FailedAt), attempt.Class, attempt.Type)
		a.out.block("  ", attempt.Error)
		a.out.block("    ", attempt.Stack)
	}
	for _, edit := range d.Edits {
		a.printEdit(d, edit)
	}
	if d.ClosedAt == nil {
		a.printHeld(d)
	}
}

func (a *app) printHeld(d admin.Detail) {
	a.out.heading("Held behind it: %s", plaintext.Count(d.HeldCount, "event"))
	for _, held := range d.Held {
		a.out.row("", held.ID, eventName(held.EventID), held.EventType, held.Position(), held.Money())
	}
	if more := int(d.HeldCount) - len(d.Held); more > 0 {
		a.out.linef("  and %d more", more)
	}
}

func (a *app) printFacts(d admin.Detail) {
	fact := func(name string, value any) {
		if text := fmt.Sprint(value); text != "" {
			a.out.row(name, text)
		}
	}
	fact("Letter", d.ID)
	fact("State", d.State)
	fact("Event", cmp.Or(d.EventID, "none: the record did not decode"))
	fact("Type", d.EventType)
	if sum := d.Money(); len(sum) > 0 {
		fact("Amount", sum)
	}
	if !d.Erased {
		fact("Key", d.RawKey)
	}
	fact("Position", d.Position())
	fact("Produced", stamp(d.Timestamp))
	fact("Cause", d.Cause)
	if d.DueAt != nil {
		fact("Next try", stamp(*d.DueAt))
	}
	if d.ClosedAt != nil {
		fact("Closed", stamp(*d.ClosedAt))
	}
	if d.Behind != nil {
		fact("Waits for", fmt.Sprintf("%s, which is %s", d.Behind.ID, d.Behind.State))
	}
	if d.CallInDoubt {
		fact("In doubt", "a call to "+cmp.Or(d.Partner, "a partner")+" may have taken effect; ask before you discard this letter")
	}
}

func (a *app) printEdit(d admin.Detail, edit admin.Edit) {
	a.out.heading("Edit %s (%s) by %s at %s: %s", edit.ID, edit.State, edit.Operator, stamp(edit.At), edit.Reason)
	if edit.ReviewedAt != nil {
		a.out.linef("  Reviewed by %s at %s.", edit.Reviewer, stamp(*edit.ReviewedAt))
	}
	if !d.Erased {
		a.out.block("  ", payloadDiff(d.Value, edit.Value))
	}
}
