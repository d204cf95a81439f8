package worker_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/onceward/internal/testenv/seeded"
	"example.com/onceward/worker"
)

func TestSortByIDIsAStableSort(t *testing.T) {
	type row struct {
		id    string
		index int
	}
	// Few pieces make ids that are equal, that begin with another, and that differ late or in a zero byte.
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"\x00", "\x01", "a", "\xff", "1234567"}), 0, 5)
	seeded.Check(t, func(t *rapid.T) {
		shared := strings.Join(pieces.Draw(t, "shared"), "")
		rows := make([]row, rapid.IntRange(0, 600).Draw(t, "rows"))
		for i := range rows {
			rows[i] = row{shared + strings.Join(pieces.Draw(t, "id"), ""), i}
		}
		want := slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return strings.Compare(a.id, b.id) })
		if worker.SortByID(rows, func(r row) string { return r.id }); !slices.Equal(rows, want) {
			t.Fatalf("got %#v, want %#v", rows, want)
		}
	})
}
