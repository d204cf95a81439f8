package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func (a *app) eventCommand() *cobra.Command {
	var key string
	show := &cobra.Command{
		Use:     "show EVENT_ID | --key KEY",
		Short:   "Tell what happened to an event, or to the events of a key",
		Long:    "Tell when an event was applied and from which offset, or what it waits for. It exits 1 if nothing is known of it.",
		Example: "  onceward event show e-1042\n  onceward event show --key o-77",
		Args: func(_ *cobra.Command, args []string) error {
			if byID, byKey := len(args) == 1 && key == "", len(args) == 0 && key != ""; !byID && !byKey {
				return usagef("give either one event id or --key")
			}
			return nil
		},
		RunE: a.withAdmin(func(ctx context.Context, group *admin.Admin, args []string) error {
			find, text := group.EventsOfKey, key
			if len(args) == 1 {
				find, text = group.Event, args[0]
			}
			sightings, err := find(ctx, text)
			for i, sighting := range sightings {
				a.out.result(sighting, func() {
					if i > 0 {
						a.out.row()
					}
					a.printSighting(sighting)
				})
			}
			return err
		}),
	}
	show.Flags().StringVar(&key, "key", "", "the record's `key`, such as an order's id")
	return parent("event", "Look up what happened to an event", show)
}

func (a *app) printSighting(s admin.Sighting) {
	title := eventName(s.EventID)
	if s.EventType != "" {
		title += fmt.Sprintf(" (%s)", s.EventType)
	}
	a.out.linef("%s: %s", title, s.State)
	a.out.linef("  %s", s.Explanation)
	a.out.row("  Position", s.Position())
	if s.Letter != nil {
		a.out.row("  Details", "onceward dlq show "+s.Letter.String())
	}
}
