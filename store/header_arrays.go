package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// registerByteArrays passes a [][]byte, which is how headers are stored, without reflection.
// Left alone, pgx spends more on a record's headers than on all the rest of it.
func registerByteArrays(types *pgtype.Map) {
	element, _ := types.TypeForOID(pgtype.ByteaOID)
	types.RegisterType(&pgtype.Type{Name: "_bytea", OID: pgtype.ByteaArrayOID, Codec: byteArrayCodec{&pgtype.ArrayCodec{ElementType: element}}})
}

type byteArrayCodec struct{ *pgtype.ArrayCodec }

func (c byteArrayCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ours := value.([][]byte); ours && format == pgtype.BinaryFormatCode {
		return byteArrayPlan{}
	}
	return c.ArrayCodec.PlanEncode(m, oid, format, value)
}

func (c byteArrayCodec) PlanScan(m *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ours := target.(*[][]byte); ours && format == pgtype.BinaryFormatCode {
		return byteArrayPlan{}
	}
	return c.ArrayCodec.PlanScan(m, oid, format, target)
}

type byteArrayPlan struct{}

// nullLength stands for NULL where Postgres expects a value's length.
const nullLength = 0xffffffff

func (byteArrayPlan) Encode(value any, buf []byte) ([]byte, error) {
	list, ours := value.([][]byte)
	switch {
	case !ours:
		return nil, fmt.Errorf("cannot encode %T as a bytea[]", value)
	case list == nil:
		return nil, nil
	}
	// The dimensions, a flag that Postgres works out for itself, the elements' type, their number and the first index.
	for _, word := range [...]int{1, 0, pgtype.ByteaOID, len(list), 1} {
		buf = binary.BigEndian.AppendUint32(buf, uint32(word)) // Postgres refuses a value near that size.
	}
	for _, element := range list {
		if element == nil {
			buf = binary.BigEndian.AppendUint32(buf, nullLength)
		} else {
			buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(element))), element...)
		}
	}
	return buf, nil
}

var errBadArray = errors.New("the bytea[] is cut short")

// Scan flattens an array of several dimensions, as pgx does.
func (byteArrayPlan) Scan(src []byte, target any) error {
	const fixedBytes, dimensionBytes = 12, 8
	list, ours := target.(*[][]byte)
	switch {
	case !ours:
		return fmt.Errorf("cannot scan a bytea[] into %T", target)
	case src == nil:
		*list = nil
		return nil
	case len(src) < fixedBytes:
		return errBadArray
	}
	start := fixedBytes + dimensionBytes*int(binary.BigEndian.Uint32(src))
	if start > len(src) {
		return errBadArray
	}
	count := 0
	for at := fixedBytes; at < start; at += dimensionBytes {
		count = min(max(count, 1)*int(binary.BigEndian.Uint32(src[at:])), len(src))
	}
	*list = make([][]byte, 0, count)
	// The elements share one copy: pgx reuses src.
	for rest := slices.Clone(src[start:]); len(*list) < count; {
		if len(rest) < 4 {
			return errBadArray
		}
		size := binary.BigEndian.Uint32(rest)
		switch rest = rest[4:]; {
		case size == nullLength:
			*list = append(*list, nil)
		case int(size) > len(rest):
			return errBadArray
		default:
			*list, rest = append(*list, rest[:size:size]), rest[size:]
		}
	}
	return nil
}
