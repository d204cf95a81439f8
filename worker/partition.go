package worker

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/worker/internal/cluster"
)

// partition is this worker's view of a partition that the group has given it.
// The scheduler's mutex guards it, except that the turn that has made it busy may read it freely.
type partition struct {
	name    cluster.Partition
	isRetry bool
	// orphan: its topic was created again without it, and only its inbox rows are left.
	orphan bool
	// anchor is the partition that it comes and goes with; see ownership.go.
	anchor cluster.Partition

	stored
	// taken: stored is what Postgres holds, as far as this worker knows. Until then nothing runs.
	taken   bool
	revoked bool
	// busy is set while a transaction runs, and cancels it.
	busy       context.CancelFunc
	lastServed time.Time
	lastCommit time.Time
	// After trouble with a server, the partition rests until notBefore.
	notBefore time.Time
	setbacks  int
	trouble   string

	// queue holds the records from nextOffset up to nextFetch, including any that a transaction is running.
	queue      []*item
	queueBytes int
	// running is how many of them that is.
	running   int
	nextFetch int64
	// suspended: the queue is not draining, so fetching has stopped to leave room for other partitions.
	suspended bool
	// epoch rises when fetching must start again from nextFetch. Records of an older epoch are dropped.
	epoch     int
	refetchAt time.Time

	fresh, parked lane
	parkedDue     bool
	// parkedStreak counts turns of inbox rows since fresh records had one.
	parkedStreak int
	// verdicts are failures that a rollback has found, for the transaction that records them.
	verdicts map[position]*failure
	// careful: a worker died with this partition's work marked, so events run one at a time.
	careful bool
	// impatientUntil: a lock wait has timed out lately, so further waits are kept short.
	impatientUntil time.Time
	// calls holds each call from its lease until its end is committed. hasCalling: the inbox has more to make.
	calls      map[uuid.UUID]*call
	hasCalling bool
	// leaving: the partition is about to be given up, so no further call starts.
	leaving      bool
	mirroredTurn int64
}

// stored mirrors the partition's row.
type stored struct {
	id         int32
	topicID    string
	generation int32
	nextOffset int64
	turn       int64
	counted    offsetRanges
	stalled    string
	// endAtTakeover is where the log ended when this worker took the partition.
	endAtTakeover int64
}

// lane is one of a partition's two sources of work: Kafka or the inbox.
type lane struct {
	sizer
	// reruns counts the races lost since the last commit.
	reruns int
	// unhurried is how many more turns wait for each statement, since a queued one has failed.
	unhurried int
	// guessedWrong: nothing is guessed until the next commit, however sure other batches have made the engine.
	guessedWrong bool
	// shielded is how many more turns run under a savepoint; see shield.go.
	shielded int
	// probation is how many more records run under watch after a worker's death; see suspects.go.
	probation int
	// suspectRows are the inbox rows that a search is among. Only the running turn touches it.
	suspectRows map[uuid.UUID]bool
}

func (l *lane) mayHurry() bool { return l.unhurried == 0 && l.probation == 0 && !l.narrowing() }

func (p *partition) fetching() bool { return p.taken && !p.orphan && !p.suspended && p.stalled == "" }

// offsetRanges are half-open ranges of offsets.
type offsetRanges []struct{ from, to int64 }

func (r offsetRanges) contains(offset int64) bool {
	return slices.ContainsFunc(r, func(span struct{ from, to int64 }) bool { return span.from <= offset && offset < span.to })
}
