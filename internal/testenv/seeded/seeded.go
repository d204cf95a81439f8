// Package seeded makes property tests try the same cases on every run.
// The flags -rapid.seed and -rapid.checks choose other cases, or more.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// Check tests a property.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
