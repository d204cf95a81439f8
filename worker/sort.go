package worker

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// SortByID sorts rows by the bytes of their ids, and keeps the order of those with the same id. Batches that
// write rows in this order cannot deadlock on them. It is several times as fast as slices.SortStableFunc.
func SortByID[T any](rows []T, id func(T) string) {
	if len(rows) < 2 {
		return
	}
	shared := id(rows[0])
	for _, row := range rows {
		for other := id(row); !strings.HasPrefix(other, shared); {
			shared = shared[:min(len(shared)-1, len(other))]
		}
	}
	// Comparing ids would mostly wait for memory. So each row gets a number made of the first bytes
	// that can differ, and of its index, and only rows that agree in those bytes are compared.
	indexMask := uint64(1)<<bits.Len(uint(len(rows))) - 1
	keys := make([]uint64, len(rows))
	for i, row := range rows {
		var start [8]byte
		copy(start[:], id(row)[len(shared):])
		keys[i] = binary.BigEndian.Uint64(start[:])&^indexMask | uint64(i) // An index is not negative.
	}
	slices.Sort(keys)

	unsorted, first := slices.Clone(rows), 0
	for i, key := range keys {
		rows[i] = unsorted[key&indexMask]
		if i+1 < len(keys) && keys[i+1]&^indexMask == key&^indexMask {
			continue
		}
		if i > first {
			slices.SortStableFunc(rows[first:i+1], func(a, b T) int { return strings.Compare(id(a), id(b)) })
		}
		first = i + 1
	}
}
