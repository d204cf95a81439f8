package worker

import (
	"crypto/sha256"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/otel/trace"

	"example.com/onceward/store"
)

// item is one record on its way through the engine, fresh from Kafka or loaded from the inbox.
// Its fields are packed: the collector takes far longer over an object of more than 512 bytes.
type item struct {
	record Record
	part   *partition
	// row is set on an item loaded from the inbox.
	row        *store.InboxRow
	queuedAt   time.Time
	generation int32
	// positionOnly stands for offsets that hold no record, such as transaction markers.
	positionOnly bool
	// afterSilence marks the first record after a pause, in which the topic could have been replaced.
	afterSilence bool

	decoded       bool
	event         Cause
	facts         facts
	digest        [16]byte
	decodeFailure *failure
	// partner names the one that the event needs, and call is its finished call.
	partner string
	call    *call

	attempt
}

// attempt is what one transaction learns about an item. A rollback voids it.
type attempt struct {
	index   int
	outcome outcome
	// reread: an earlier run has counted this position.
	reread bool
	// claimed: this item holds its id. markedProcessed: the id's row says so far that it is applied.
	claimed, markedProcessed bool
	postponed                bool
	inboxID                  uuid.UUID
	// verdict is a failure known before the handler runs; rejection is one that the handler gave.
	verdict, rejection *failure
	fate               fate
	run                *handlerRun
	emitted            []store.InsertOutboxParams
	// span is set only if the event is sampled.
	span trace.Span
}

type outcome uint8

const (
	outcomeOpen outcome = iota
	outcomeDuplicate
	outcomeConflict
	// outcomeNone leaves no trace: the position is counted already, or holds no record.
	outcomeNone
	// outcomeBehind is a dry run's: the letter would wait for another.
	outcomeBehind
	// decide chooses among the rest, and may choose again once the handler has run.
	outcomeApplied
	outcomeIgnored
	outcomeHeld
	outcomePostponed
	outcomeCalling
	outcomeFailed
)

// position tells the records of one partition apart.
type position struct {
	generation int32
	offset     int64
}

func (it *item) position() position { return position{it.generation, it.record.Offset} }

// line names the events that must apply in order. Two keys with one hash would merely share a line.
type line struct {
	partition int32
	keyHash   int64
}

func (it *item) line() line { return line{it.part.id, KeyHash(it.record.Key)} }

// KeyHash is how the inbox indexes a Kafka key.
func KeyHash(key []byte) int64 {
	return int64(xxh3.Hash(key)) // Only the bits matter.
}

// inLine reports whether the item waits for earlier events of its key and later ones wait for it.
func (it *item) inLine() bool {
	if it.row != nil {
		return it.row.InLine
	}
	return it.record.Key != nil
}

// shownID is the event's id as logs, spans and the inbox can hold it, even if the engine refused it.
func (it *item) shownID() string { return store.Text(it.facts.id, MaxIDBytes) }

func (it *item) shownCurrency() string { return store.Text(it.facts.currency, 16) }

func (it *item) failuresSoFar() int {
	if it.row == nil {
		return 0
	}
	return int(it.row.Attempts)
}

// itemOverhead is about what a queued item takes besides the record's bytes.
const itemOverhead = 500

func (it *item) size() int {
	size := itemOverhead + len(it.record.Key) + len(it.record.Value)
	for _, header := range it.record.Headers {
		size += 48 + len(header.Key) + len(header.Value)
	}
	return size
}

// undecoded is a copy that shares nothing writable with the item, which abandoned code may still touch.
func (it *item) undecoded() *item {
	return &item{
		record: it.record, part: it.part, generation: it.generation, positionOnly: it.positionOnly,
		afterSilence: it.afterSilence, queuedAt: it.queuedAt, row: it.row,
	}
}

func itemOfRow(part *partition, row *store.InboxRow) *item {
	it := &item{part: part, generation: row.Generation, row: row, record: Record{
		Topic: part.name.Topic, TopicID: part.topicID, Partition: part.name.Number, Offset: row.SourceOffset,
		Timestamp: time.UnixMilli(row.TimestampMs),
		Key:       row.Key, Value: row.Value, Headers: store.JoinHeaders(row.HeaderKeys, row.HeaderValues),
	}}
	if row.EditedValue != nil {
		it.record.Value = row.EditedValue
	}
	return it
}

func digestOf(content []byte) [16]byte {
	sum := sha256.Sum256(content)
	return [16]byte(sum[:16])
}
