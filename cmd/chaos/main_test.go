package main

import (
	"io"
	"strings"
	"testing"
)

func TestWrongUsageIsRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"--duration 1s": "--duration", "--events 0": "--events", "--faults -1": "--faults", "--faults 100000": "--faults",
		"--workers 2": "--workers", "--seed x": "-seed", "--speed 1": "-speed", "now": `"now"`,
	} {
		var stderr strings.Builder
		if status := run(t.Context(), strings.Fields(args), io.Discard, &stderr); status != 2 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d and %q, want 2 and a mention of %s", args, status, stderr.String(), want)
		}
	}
}

func TestCountsFollowTheDurationUnlessGiven(t *testing.T) {
	for args, want := range map[string][2]int{"--duration 30s": {90_000, 20}, "--events 5000 --faults 0": {5000, 0}} {
		if o, err := parse(strings.Fields(args), io.Discard); err != nil || [2]int{o.Events, o.Faults} != want {
			t.Errorf("%s: %d events and %d faults (%v), want %v", args, o.Events, o.Faults, err, want)
		}
	}
}
