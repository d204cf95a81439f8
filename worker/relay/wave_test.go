package relay

import (
	"slices"
	"testing"

	"example.com/onceward/store"
)

func TestNextWave(t *testing.T) {
	a, b := []byte("a"), []byte("b")
	pending := lineUp([]store.DueOutboxRowsRow{
		{ID: 1, Key: a}, {ID: 2, Key: b}, {ID: 3, Key: a}, {ID: 4, Key: b, Refusals: 1}, {ID: 5, Key: b},
		{ID: 6}, {ID: 7}, {ID: 8, Key: b, IsNotice: true}, {ID: 9, Key: a},
	})
	known, fresh := new(producer), new(producer)
	pending[0].line.knownTo, pending[1].line.knownTo = known, known

	for i, c := range []struct {
		rule string
		on   *producer
		want []int64
	}{
		{"a producer that is new to a key gets only its first row", fresh, []int64{1, 2, 6, 7, 8}},
		{"a key's run goes together, up to a row that must go alone", known, []int64{1, 2, 3, 6, 7, 8, 9}},
	} {
		var got []int64
		for _, row := range nextWave(pending, i+1, c.on, new(caution)) {
			got = append(got, row.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got rows %v, want %v", c.rule, got, c.want)
		}
	}
}
