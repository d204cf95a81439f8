package faulttest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestWorkersJoinAndLeaveUnderLoad(t *testing.T) {
	t.Parallel()
	for _, property := range []string{
		"partition.assignment.strategy=range", "partition.assignment.strategy=roundrobin",
		"partition.assignment.strategy=cooperative-sticky", "group.protocol=consumer",
	} {
		t.Run(property, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, plainDomain(), rig.Partitions(6), noRetries, properties(property))
			load := &stream{rig: r}
			load.during(func() {
				first := r.Start()
				r.AwaitOwners(1)
				second, third := r.Start(), r.Start()
				r.AwaitOwners(3)
				first.Stop()
				r.AwaitOwners(2)
				r.Start()
				second.Stop()
				third.Stop()
				r.AwaitOwners(1)
			})
			load.settle()
			awaitMirror(r)
			if r.Log.Has("gone back in time") {
				t.Error("a rebalance was taken for a restore")
			}
		})
	}
}

func TestIdleStandbyIsReadyAndTakesOverRetries(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Schedule(slices.Repeat([]time.Duration{200 * time.Millisecond}, 1000)...))
	active := r.Start()
	r.Send(event{ID: "failing", Key: "a", Fail: testdomain.Transient}, event{ID: "behind", Key: "a"})
	r.AwaitSQL("SELECT held = 1 FROM onceward_partitions WHERE NOT is_retry")
	standby := r.Start()
	client := kafkaAdmin(r)
	r.Eventually("the standby is in the group", func() bool {
		groups, err := client.DescribeConsumerGroups(t.Context(), []string{r.Config.Group})
		return err == nil && len(groups.ConsumerGroupDescriptions[0].Members) == 2
	})
	awaitReady(r, standby)
	active.Stop()
	r.Heal("failing")
	r.Await(counts{Applied: 2})
	wantApplied(r, "failing", "behind")
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(4), noRetries, properties("session.timeout.ms=120000", "partition.assignment.strategy=range"))
	start := func(instance string) rig.Worker {
		properties("group.instance.id=" + instance)(r)
		return r.Start()
	}
	const revoked = "partitions given up"
	load := &stream{rig: r}
	load.during(func() {
		start("a")
		restarting := start("b")
		r.AwaitOwners(2)
		restarting.Stop()
		before := strings.Count(r.Log.String(), revoked)
		start("b")
		r.AwaitOwners(2)
		// This assignor takes every partition from every member at each rebalance.
		if strings.Count(r.Log.String(), revoked) != before {
			t.Error("the restart caused a rebalance")
		}
	})
	load.settle()
}

func TestAddedPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), properties("topic.metadata.refresh.interval.ms=500"))
	r.Start()
	r.Start()
	r.AwaitOwners(1)

	// The retry and dead-letter topics keep their one partition.
	client := kafkaAdmin(r)
	results, err := client.CreatePartitions(t.Context(), []kafka.PartitionsSpecification{{Topic: r.Topic, IncreaseTo: 4}})
	r.Must(err)
	wantNoTopicError(r, results)
	// The controller answers before the broker knows, and a producer keeps the count that it is first told.
	r.Eventually("the broker to know the new partitions", func() bool {
		metadata, err := client.GetMetadata(&r.Topic, false, 5000)
		return err == nil && len(metadata.Topics[r.Topic].Partitions) == 4
	})
	for partition := range int32(4) {
		r.Produce(rig.Record(partition, event{ID: fmt.Sprint("good", partition)}),
			rig.Record(partition, event{ID: fmt.Sprint("bad", partition), Key: fmt.Sprint(partition), Fail: testdomain.Transient}))
	}
	r.Await(counts{Applied: 4, Dead: 4})
	r.Read(r.Topic+".dlq", 4)
	r.AwaitOwners(2)
}

func wantNoTopicError(r *rig.Rig, results []kafka.TopicResult) {
	r.T.Helper()
	if results[0].Error.Code() != kafka.ErrNoError {
		r.T.Fatal(results[0].Error)
	}
}

func TestSeveralTopicsShareIDsButNotHolds(t *testing.T) {
	t.Parallel()
	other := testenv.Name(t)
	r := rig.New(t, plainDomain(), rig.Partitions(2), rig.With(func(c *worker.Config) { c.Topics = append(c.Topics, other) }))
	r.Start()
	r.Start()
	r.AwaitOwners(2)
	toOther := func(e event) {
		record := rig.Record(0, e)
		record.Topic = other
		r.Produce(record)
	}
	toOther(event{ID: "bad", Key: "a", Fail: testdomain.Transient})
	toOther(event{ID: "behind", Key: "a"})
	r.Await(counts{Dead: 1, Waiting: 1, Held: 1})
	both := event{ID: "both", Key: "b"}
	toOther(both)
	r.Produce(rig.Record(0, both), rig.Record(0, event{ID: "same key", Key: "a"}))
	r.Await(counts{Applied: 2, Duplicate: 1, Dead: 1, Waiting: 1, Held: 1})
	if topic := rig.Header(r.Read(other+".dlq", 1)[0], "original-topic"); topic != other {
		t.Errorf("the dead letter names topic %s", topic)
	}
	r.Heal("bad")
	r.ReplayAll()
	r.Await(counts{Applied: 4, Duplicate: 1})
}

func TestTwoGroupsShareATopicARetryTopicAndADatabase(t *testing.T) {
	t.Parallel()
	first := rig.New(t, plainDomain())
	var mended atomic.Bool
	var applied atomic.Int32
	audit := plainDomain()
	audit.Name, audit.Migrations, audit.Checks = "audit", nil, nil
	audit.Apply = worker.Each(func(_ context.Context, _ *worker.Tx, e *decoded) error {
		if e.Payload.Fail != "" && !mended.Load() {
			return errors.New("not mended yet")
		}
		applied.Add(1)
		return nil
	})
	second := rig.New(t, audit, onDatabase(first.Config.DatabaseURL), rig.With(func(c *worker.Config) { c.Topics = first.Config.Topics }))
	first.Start()
	second.Start()
	first.Send(event{ID: "bad", Key: "a", Fail: testdomain.Transient}, event{ID: "behind", Key: "a"})
	stuck := counts{Dead: 1, Waiting: 1, Held: 1}
	first.Await(stuck)
	second.Await(stuck)

	// Both could apply it now, and both read the replay's record, but it is only the first group's.
	first.Heal("bad")
	mended.Store(true)
	first.ReplayAll()
	first.Await(counts{Applied: 2})
	first.AwaitSQL("SELECT count(*) = 2 AND min(next_offset) >= 5 FROM onceward_partitions WHERE is_retry")
	second.Await(stuck)
	if letter := second.Letters()[0]; letter.Attempts != 3 || applied.Load() != 0 {
		t.Fatalf("the second group has made %d attempts and applied %d events", letter.Attempts, applied.Load())
	}
	second.ReplayAll()
	second.Await(counts{Applied: 2})
	wantApplied(first, "bad", "behind")
}

func TestRefusedOffsetCommitsAreNotFatal(t *testing.T) {
	t.Parallel()
	broker := testenv.OwnBroker(t)
	var refusals atomic.Int32
	var mended atomic.Bool
	broker.Cluster().ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		if mended.Load() {
			return nil, nil, false
		}
		// The fourth refusal makes the client give its partitions up as lost.
		code := kerr.RebalanceInProgress.Code
		if refusals.Add(1) == 4 {
			code = kerr.IllegalGeneration.Code
		}
		return refusedCommit(request.(*kmsg.OffsetCommitRequest), code), nil, true
	})
	r := rig.New(t, plainDomain(), onBroker(broker), rig.Partitions(4), noRetries)
	load := &stream{rig: r}
	load.during(func() {
		first := r.Start()
		r.AwaitOwners(1)
		r.Start()
		r.AwaitOwners(2)
		r.Eventually("commits are refused", func() bool { return refusals.Load() > 5 })
		first.Stop()
		r.AwaitOwners(1)
	})
	load.settle()
	mended.Store(true)
	awaitMirror(r)
}

func refusedCommit(request *kmsg.OffsetCommitRequest, code int16) kmsg.Response {
	response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
	for _, asked := range request.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, partition := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: partition.Partition, ErrorCode: code})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func TestPauseHoldsAcrossRebalancesAndResumeRestartsEveryPartition(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(4), noRetries,
		rig.With(func(c *worker.Config) { c.BatchBytes, c.BufferBytes = 16<<10, 32<<10 }))
	load, stays := &stream{rig: r}, r.Start()
	var atPause admin.Counts
	load.during(func() {
		r.AwaitSQL("SELECT count(*) > 0 FROM effects")
		_, err := r.Admin.Pause(t.Context(), "bad deploy")
		r.Must(err)
		atPause = status(r).Counts
	})
	// More than the buffer holds, so fetching has stopped when the partitions leave and come back.
	load.send(500)
	visitor := r.Start()
	r.AwaitOwners(2)
	visitor.AwaitWaiting(t, "paused")
	visitor.Stop()
	r.AwaitOwners(1)
	stays.AwaitWaiting(t, "paused")
	if got := status(r).Counts; got != atPause {
		t.Fatalf("while paused the counts went from %+v to %+v", atPause, got)
	}

	_, err := r.Admin.Resume(t.Context(), "rolled back")
	r.Must(err)
	load.settle()
	awaitReady(r, stays)
}

func TestHungHandlerDelaysNeitherARebalanceNorOtherPartitions(t *testing.T) {
	t.Parallel()
	hung := newGate(t)
	r := rig.New(t, hooked(func(context.Context, *worker.Tx, *decoded) error {
		hung.pass()
		return nil
	}), rig.Partitions(2), noRetries, rig.With(func(c *worker.Config) {
		c.HandlerTimeout, c.BatchSize, c.BatchBytes, c.BufferBytes = time.Hour, 20, 16<<10, 64<<10
	}))
	first := r.Start()
	// The hung partition's backlog alone would fill the buffer.
	load := &stream{rig: r}
	produceTo(r, 0, load.next(10*streamKeys)...)
	hung.await(r)
	for i := range 200 {
		produceTo(r, 1, event{ID: fmt.Sprint("other", i), Key: fmt.Sprint("other", i), Seq: 1})
	}
	r.AwaitSQL("SELECT count(*) = 200 FROM effects")

	r.Start()
	first.Stop()
	load.sent += 200
	load.settle()
}

func produceTo(r *rig.Rig, partition int32, events ...event) {
	r.T.Helper()
	records := make([]*kgo.Record, len(events))
	for i, e := range events {
		records[i] = rig.Record(partition, e)
	}
	r.Produce(records...)
}
