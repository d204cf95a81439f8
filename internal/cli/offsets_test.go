package cli_test

import (
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

func (s *site) firstPartition() admin.PartitionOffsets {
	s.t.Helper()
	return decodeLines[admin.PartitionOffsets](s.t, s.ok("offsets", "--json"))[0]
}

func TestMovingBackReadsWhatWasSkippedAndCountsNothingTwice(t *testing.T) {
	s := readySite(t)
	s.send(event("e1", "a"), event("e2", "b"))
	s.fails(2, "skip 2 offsets", "offsets", "move", "--to", "end", "--reason", "skip")
	s.fails(2, "runs from 0 to 2", "offsets", "move", "--to", "3", "--reason", "r")
	s.fails(2, "partition 4", "offsets", "move", "--to", "0", "--partition", "4", "--reason", "r")
	s.fails(2, "does not read other", "offsets", "move", "--to", "0", "--topic", "other", "--reason", "r")
	s.ok("offsets", "move", "--to", "end", "--reason", "skip", "--yes")

	s.send(event("e3", "c"), failing("e4", "d"))
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 2, Applied: 1, Dead: 1})
	s.ok("offsets", "move", "--topic", s.topic, "--partition", "0", "--to", "0", "--reason", "again")
	s.awaitCounts(admin.Counts{Read: 4, Applied: 3, Dead: 1})
	s.wantRows(effects, "e3,e1,e2")
	s.wantRows("SELECT reason || (detail->0->>'to') FROM onceward_audit WHERE action = 'move-offsets' ORDER BY at", "skip2,again0")
	s.ok("verify")
	testenv.Eventually(t, "Kafka mirrors the offset", func() bool {
		p := s.firstPartition()
		return p.Committed != nil && *p.Committed == 4 && *p.Stored == 4 && *p.End == 4
	})
}

func TestAGapStallsUntilItIsAccepted(t *testing.T) {
	s := readySite(t)
	s.send(event("e1", "a"), event("e2", "a"), event("e3", "a"))
	s.fails(1, "there is no gap", "offsets", "accept-gap", "--reason", "early")
	must(s.kafkaAdmin().DeleteRecords(t.Context(), []kafka.TopicPartition{{Topic: &s.topic, Offset: 2}}))
	s.startWorker()
	testenv.Eventually(t, "the partition stalls", func() bool { return s.firstPartition().Stalled != "" })
	s.fails(0, "is stalled", "status")

	move := decodeLines[admin.Move](t, s.ok("offsets", "accept-gap", "--reason", "retention", "--json"))[0]
	if move.From != 0 || move.To != 2 || move.Skipped != 2 {
		t.Fatalf("got %+v", move)
	}
	s.awaitCounts(admin.Counts{Read: 1, Applied: 1})
	s.wantRows("SELECT reason FROM onceward_audit WHERE action = 'accept-gap'", "retention")
	s.ok("verify")
}

func TestOffsetsThatKafkaHandsOutAgainAreReadAnew(t *testing.T) {
	s := readySite(t)
	// As if Kafka had lost five records that were read.
	s.exec("UPDATE onceward_partitions SET next_offset = 5 WHERE NOT is_retry")
	s.ok("offsets", "accept-gap", "--reason", "unclean election")
	s.expect(s.run("not json", "send", "-"), 0, "")
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 1, Dead: 1})
	s.ok("verify")
}

func TestOneOffsetIsNotAppliedToManyPartitions(t *testing.T) {
	s := newSite(t)
	s.ok("setup", "--partitions", "2")
	s.fails(2, "one partition", "offsets", "move", "--to", "0", "--reason", "r")
}
