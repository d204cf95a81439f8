package store

import (
	"reflect"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"example.com/onceward/internal/testenv/seeded"
)

func TestByteArraysGoAndComeBackAsPgxHasThem(t *testing.T) {
	ctx, pool := t.Context(), openPool(t)
	element := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 9))
	lists := rapid.OneOf(rapid.Just[[][]byte](nil), rapid.Just([][]byte{}), rapid.SliceOfN(element, 1, 5))
	seeded.Check(t, func(t *rapid.T) {
		list := lists.Draw(t, "list")
		// A FlatArray takes pgx's own way.
		var ours [][]byte
		var theirs pgtype.FlatArray[[]byte]
		var same bool
		err := pool.QueryRow(ctx, "SELECT $2::bytea[], $1::bytea[], $1 IS NOT DISTINCT FROM $2", list, pgtype.FlatArray[[]byte](list)).Scan(&ours, &theirs, &same)
		if err != nil || !same || !reflect.DeepEqual(ours, list) || !reflect.DeepEqual([][]byte(theirs), list) {
			t.Fatalf("sent %#v, and got %#v and %#v, same: %t, %v", list, ours, theirs, same, err)
		}
	})
}

func TestByteArrayThatIsCutShortIsRefused(t *testing.T) {
	whole, err := byteArrayPlan{}.Encode([][]byte{[]byte("first"), nil, []byte("last")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for size := range whole {
		var list [][]byte
		if err := (byteArrayPlan{}).Scan(whole[:size], &list); err == nil {
			t.Errorf("%d of %d bytes gave %q", size, len(whole), list)
		}
	}
}
