package relay

import (
	"time"

	"example.com/onceward/store"
)

// row is an outbox row during a round.
type row struct {
	*store.DueOutboxRowsRow
	// line is nil for a row that keeps no order: a notice, or one with no key.
	line      *line
	confirmed bool
	// err is why the last send failed, if Kafka said so.
	err error
}

// line is what the rows of one key share during a round.
type line struct {
	// knownTo is the producer that has had a record of this key confirmed. See nextWave.
	knownTo *producer
	// closedIn is the last wave that could take no more rows of the key.
	closedIn int
	refused  bool
}

func lineUp(due []store.DueOutboxRowsRow) []*row {
	rows, backing := make([]*row, len(due)), make([]row, len(due))
	lines := make(map[string]*line, len(due))
	for i := range due {
		backing[i].DueOutboxRowsRow = &due[i]
		rows[i] = &backing[i]
		if key := due[i].Key; key != nil && !due[i].IsNotice {
			if rows[i].line = lines[string(key)]; rows[i].line == nil {
				rows[i].line = new(line)
				lines[string(key)] = rows[i].line
			}
		}
	}
	return rows
}

// nextWave picks the rows that can be in flight together on a producer. Waves are numbered from 1.
//
// When a batch is refused, librdkafka stops the producer, but the partition's next batch may already
// be on its way. The broker rejects that one for its sequence number only if it has seen the producer
// on the partition before. So a key's first row goes ahead, and its others follow together once it is confirmed.
func nextWave(pending []*row, number int, on *producer, c *caution) []*row {
	wave, room := make([]*row, 0, len(pending)), c.waveBytes()
	for _, row := range pending {
		if row.line != nil && row.line.closedIn == number {
			continue
		}
		alone := c.goesAlone(row)
		if !alone {
			if room -= row.Size; room < 0 {
				break
			}
			wave = append(wave, row)
		}
		if row.line != nil && (alone || row.line.knownTo != on) {
			row.line.closedIn = number
		}
	}
	return wave
}

// cautionLasts is how long a topic's waves stay small. Its limit may have been raised since.
const cautionLasts = time.Minute

// caution is what a topic's refused batches have taught. The zero value has learnt nothing.
type caution struct {
	halvedTo int64
	suspects map[int64]bool
	since    time.Time
}

func (c *caution) waveBytes() int64 {
	if c.halvedTo > 0 {
		return c.halvedTo
	}
	return 2 * roundBytes
}

// goesAlone reports whether Kafka may refuse the row. Only a row sent alone is ever blamed.
func (c *caution) goesAlone(row *row) bool {
	return row.Refusals > 0 || row.Size > c.waveBytes() || c.suspects[row.ID]
}

// learn narrows the search after a failed wave, and reports whether the records themselves were the cause.
// Halving ends with waves that the topic takes, and with every row that it does not take going alone.
func (c *caution) learn(wave []*row, now time.Time) bool {
	var oversize int64
	suspects := map[int64]bool{}
	for _, row := range wave {
		switch {
		case isTooLarge(row.err):
			oversize += row.Size
		case isInvalid(row.err):
			suspects[row.ID] = true
		}
	}
	if oversize == 0 && len(suspects) == 0 {
		return false
	}
	if oversize > 0 {
		c.halvedTo = max(min(c.waveBytes(), oversize)/2, 1)
	}
	c.suspects, c.since = suspects, now
	return true
}

func (c *caution) expire(now time.Time) {
	if now.Sub(c.since) > cautionLasts {
		*c = caution{}
	}
}
