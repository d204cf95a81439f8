package main

import (
	"strings"
	"testing"

	"example.com/onceward/domain/settlement"
)

func TestPayoutsGoThroughTheLoopbackBank(t *testing.T) {
	t.Parallel()
	if out, err := playSamples(t, settlement.New()); err != nil || !strings.Contains(out, "ok     the bank paid what the books say") {
		t.Errorf("%v\n%s", err, out)
	}
}
