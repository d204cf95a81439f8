package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// copyStream is rows in COPY's binary format. pgx looks up a plan for each value, which takes a fifth of a
// worker's time, so the commonest types are written here and only the others go to pgx.
type copyStream struct {
	source  pgx.CopyFromSource
	columns []pgconn.FieldDescription
	types   *pgtype.Map
	buffer  *[]byte
	// unread is the part of the buffer that has not been sent.
	unread []byte
	ended  bool
	// encodeErr is set if a value could not be encoded.
	encodeErr error
}

const copyChunk = 60 << 10

var copyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// copyFast is CopyFrom through a copyStream. It reports whether a failure may be its own rather than the rows'.
func copyFast(ctx context.Context, conn *pgx.Conn, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (rows int64, unsure bool, err error) {
	fields, err := describeColumns(ctx, conn, table, columns)
	if err != nil {
		return 0, false, err
	}
	pg := conn.PgConn()
	s := &copyStream{source: source, columns: fields, types: conn.TypeMap(), buffer: copyBuffers.Get().(*[]byte)} //nolint:errcheck // The pool holds nothing else.
	s.unread = []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	tag, err := pg.CopyFrom(ctx, s, "COPY "+table.Sanitize()+" ("+columnList(columns)+") FROM STDIN (FORMAT binary)")
	if err != nil {
		// On a lost connection the stream may still be running, and is left alone.
		return 0, !pg.IsClosed() && s.encodeErr != nil, err
	}
	copyBuffers.Put(s.buffer)
	return tag.RowsAffected(), false, nil
}

// describeColumns asks for the columns' types before every COPY, and the lock that this takes keeps them until
// the transaction ends. Binary rows carry no types: after a migration, a bigint's bytes would pass for a numeric zero.
func describeColumns(ctx context.Context, conn *pgx.Conn, table pgx.Identifier, columns []string) ([]pgconn.FieldDescription, error) {
	pg, describe := conn.PgConn(), "SELECT "+columnList(columns)+" FROM "+table.Sanitize()
	description, err := pg.Prepare(ctx, "", describe, nil)
	if err != nil {
		return nil, err
	}
	if last, known := pg.CustomData()[describe].([]pgconn.FieldDescription); known && !slices.Equal(last, description.Fields) {
		// pgx's own COPY goes by the types that it has cached.
		if err := conn.DeallocateAll(ctx); err != nil {
			return nil, err
		}
	}
	pg.CustomData()[describe] = description.Fields
	return description.Fields, nil
}

func (s *copyStream) Read(into []byte) (int, error) {
	if len(s.unread) == 0 {
		chunk := (*s.buffer)[:0]
		for len(chunk) < copyChunk && !s.ended {
			if s.ended = !s.source.Next(); s.ended {
				break
			}
			row, err := s.source.Values()
			if err != nil {
				return 0, err
			}
			if chunk, s.encodeErr = s.appendRow(chunk, row); s.encodeErr != nil {
				return 0, s.encodeErr
			}
		}
		if err := s.source.Err(); err != nil {
			return 0, err
		}
		if *s.buffer, s.unread = chunk, chunk; len(chunk) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *copyStream) appendRow(data []byte, row []any) ([]byte, error) {
	if len(row) != len(s.columns) {
		return nil, fmt.Errorf("%d values for %d columns", len(row), len(s.columns))
	}
	data = binary.BigEndian.AppendUint16(data, uint16(len(row))) // Postgres bounds the columns.
	for i, value := range row {
		data = binary.BigEndian.AppendUint32(data, nullLength)
		longer, err := s.appendValue(data, s.columns[i].DataTypeOID, value)
		if err != nil {
			return nil, err
		}
		if longer != nil {
			binary.BigEndian.PutUint32(longer[len(data)-4:], uint32(len(longer)-len(data))) // Postgres refuses a value near that size.
			data = longer
		}
	}
	return data, nil
}

// appendValue returns nil for NULL.
//
// The conversions keep the bits.
func (s *copyStream) appendValue(data []byte, oid uint32, value any) ([]byte, error) {
	switch oid {
	case pgtype.TextOID:
		if text, ok := valueOf[string](value); ok {
			return append(data, text...), nil
		} else if text, ok := value.(pgtype.Text); ok && text.Valid {
			return append(data, text.String...), nil
		}
	case pgtype.ByteaOID:
		if bytes, _ := value.([]byte); bytes != nil {
			return append(data, bytes...), nil
		}
	case pgtype.ByteaArrayOID:
		if _, ok := value.([][]byte); ok {
			return byteArrayPlan{}.Encode(value, data)
		}
	case pgtype.Int8OID:
		if n, ok := valueOf[int64](value); ok {
			return binary.BigEndian.AppendUint64(data, uint64(n)), nil
		}
	case pgtype.Int4OID:
		if n, ok := valueOf[int32](value); ok {
			return binary.BigEndian.AppendUint32(data, uint32(n)), nil
		}
	case pgtype.Int2OID:
		if n, ok := valueOf[int16](value); ok {
			return binary.BigEndian.AppendUint16(data, uint16(n)), nil
		}
	case pgtype.TimestamptzOID:
		if at, ok := valueOf[time.Time](value); ok {
			const microsecondsTo2000 = 946_684_800_000_000
			return binary.BigEndian.AppendUint64(data, uint64(at.UnixMicro()-microsecondsTo2000)), nil
		}
	}
	return s.types.Encode(oid, pgtype.BinaryFormatCode, value, data)
}

// valueOf takes a T, or a pointer to one.
func valueOf[T any](value any) (T, bool) {
	if pointer, _ := value.(*T); pointer != nil {
		return *pointer, true
	}
	plain, ok := value.(T)
	return plain, ok
}
