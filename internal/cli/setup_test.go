package cli_test

import (
	"context"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
)

const mainOffsets = "SELECT next_offset FROM onceward_partitions WHERE NOT is_retry ORDER BY topic, partition"

func TestSetupIsSafeToRaceAndRepeat(t *testing.T) {
	s := newSite(t)
	results := make([]result, 4)
	var racers sync.WaitGroup
	for i := range results {
		racers.Go(func() { results[i] = s.run("", "setup", "--partitions", "3") })
	}
	racers.Wait()
	for _, got := range results {
		s.expect(got, 0, "is set up")
	}
	s.send(event("e1", "a"))
	s.fails(0, "--from changed nothing", "setup", "--from", "end", "--partitions", "9")
	s.wantRows(mainOffsets, "0,0,0")
	s.wantRows("SELECT count(*) FROM onceward_partitions WHERE is_retry", "3")
	s.wantRows("SELECT action FROM onceward_audit ORDER BY at", "bind,send")

	dlq := kafka.ConfigResource{Type: kafka.ResourceTopic, Name: s.topic + "." + s.group + ".dlq"}
	config := must(s.kafkaAdmin().DescribeConfigs(t.Context(), []kafka.ConfigResource{dlq}))[0].Config
	if config["retention.ms"].Value != "2592000000" || config["cleanup.policy"].Value != "delete" {
		t.Fatalf("the DLQ has %v and %v", config["retention.ms"], config["cleanup.policy"])
	}
}

func TestSetupNeedsAStartWhereThereAreRecords(t *testing.T) {
	s := newSite(t)
	s.createTopic(s.topic, 1)
	s.send(event("e1", "a"), event("e2", "a"))
	// Kafka stamps records to the millisecond.
	first := s.records(s.topic, 2)[1].Timestamp
	testenv.Eventually(t, "the clock has moved on", func() bool { return time.Since(first) > 2*time.Millisecond })
	s.send(event("e3", "a"))

	s.fails(2, "--from beginning|end|committed|TIME", "setup")
	s.fails(2, "no committed offset", "setup", "--from", "committed")
	s.wantRows("SELECT name FROM onceward_groups", "")
	s.fails(1, "onceward setup", "run")

	consumer := must(kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": s.env["ONCEWARD_BROKERS"], "group.id": s.group}))
	defer consumer.Close()
	must(consumer.CommitOffsets([]kafka.TopicPartition{{Topic: &s.topic, Offset: 1}}))
	for from, want := range map[string]string{
		"beginning": "0", "committed": "1", first.Add(time.Millisecond).Format(time.RFC3339Nano): "2", "end": "3",
		"1969-01-01": "0", "2999-01-01": "3",
	} {
		s.env["ONCEWARD_DATABASE_URL"] = testenv.Database(t)
		s.ok("setup", "--from", from)
		s.wantRows(mainOffsets, want)
	}
}

func TestADatabaseBelongsToItsGroup(t *testing.T) {
	s := readySite(t)
	for _, command := range []string{"setup", "run", "status", "verify", "pause"} {
		s.fails(1, s.group, command, "--group", "another")
	}
	s.wantRows("SELECT name FROM onceward_groups", s.group)
}

func TestSetupRefusesADatabaseThatIsNotUTF8(t *testing.T) {
	s := newSite(t)
	name := strings.ReplaceAll(testenv.Name(t), "-", "_")
	s.exec("CREATE DATABASE " + name + " TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
	defer s.exec("DROP DATABASE " + name + " WITH (FORCE)")
	latin := must(url.Parse(s.env["ONCEWARD_DATABASE_URL"]))
	latin.Path = name
	s.fails(1, "LATIN1", "setup", "--database-url", latin.String())
}

func TestSetupWhereTheAccountMayNotCreateTopics(t *testing.T) {
	s := newSite(t)
	broker := testenv.OwnBroker(t)
	s.env["ONCEWARD_BROKERS"] = broker.Addr()
	s.env["ONCEWARD_RETRY_TOPIC"], s.env["ONCEWARD_DLQ_TOPIC"] = "retries", "letters"
	s.env["ONCEWARD_AUDIT_TOPIC"] = "off"
	for _, topic := range []string{s.topic, "retries", "letters"} {
		s.createTopic(topic, 2)
	}
	broker.Cluster().ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		for _, topic := range request.(*kmsg.CreateTopicsRequest).Topics {
			response.Topics = append(response.Topics, kmsg.CreateTopicsResponseTopic{Topic: topic.Topic, ErrorCode: kerr.TopicAuthorizationFailed.Code})
		}
		return response, nil, true
	})
	s.fails(1, "have [absent] created", "setup", "--dlq-topic", "absent")
	s.wantRows("SELECT count(*) FROM onceward_groups", "0")
	s.ok("setup")
	s.wantRows(mainOffsets, "0,0")
}

func TestSetupWaitsForALeader(t *testing.T) {
	s := newSite(t)
	broker := testenv.OwnBroker(t)
	s.env["ONCEWARD_BROKERS"] = broker.Addr()
	s.createTopic(s.topic, 1)
	refusals := make(chan *kerr.Error, 4)
	broker.Cluster().ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		if len(refusals) == 0 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{
			Topic: s.topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{ErrorCode: (<-refusals).Code}},
		}}
		return response, nil, true
	})
	refusals <- kerr.TopicAuthorizationFailed
	s.fails(1, "authorization failed", "setup")
	for _, refusal := range []*kerr.Error{kerr.UnknownLeaderEpoch, kerr.FencedLeaderEpoch, kerr.NotLeaderForPartition, kerr.ReplicaNotAvailable} {
		refusals <- refusal
	}
	s.ok("setup")
	s.wantRows(mainOffsets, "0")
	if len(refusals) > 0 {
		t.Errorf("%d refusals were never sent", len(refusals))
	}
}

func TestSetupFollowsALeaderThatMoves(t *testing.T) {
	for before, lookUp := range []string{"earliest", "end", "time"} {
		t.Run(lookUp, func(t *testing.T) {
			s := newSite(t)
			broker := must(devstack.StartBroker(devstack.BrokerOptions{Brokers: 2}))
			t.Cleanup(broker.Close)
			s.env["ONCEWARD_BROKERS"] = broker.Addr()
			s.createTopic(s.topic, 1)
			s.send(event("e1", "k"))
			nodes := broker.Cluster()
			next, asked := 1-nodes.LeaderFor(s.topic, 0), 0
			nodes.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				if asked++; asked > before {
					nodes.DropControl()
					if err := nodes.MoveTopicPartition(s.topic, 0, next); err != nil {
						t.Error(err)
					}
				}
				return nil, nil, false
			})
			s.ok("setup", "--from", "2999-01-01")
			s.wantRows(mainOffsets, "1")
			if nodes.LeaderFor(s.topic, 0) != next {
				t.Error("the leader never moved")
			}
		})
	}
}

func TestASchemaMayBeAheadButNotBehind(t *testing.T) {
	s := newSite(t)
	older, newer := testdomain.New(testdomain.Each), testdomain.New(testdomain.Each)
	first := &fstest.MapFile{Data: []byte("-- +goose Up\nCREATE TABLE things (n int);")}
	second := &fstest.MapFile{Data: []byte("-- +goose NO TRANSACTION\n-- +goose Up\nCREATE INDEX CONCURRENTLY ON things (n);")}
	older.Migrations, newer.Migrations = fstest.MapFS{"1_a.sql": first}, fstest.MapFS{"1_a.sql": first, "2_b.sql": second}

	s.service = older
	s.ok("setup")
	s.service = newer
	s.fails(1, "2_b.sql of testdomain; run `onceward setup`", "run")
	s.ok("setup")
	s.service = older
	s.ok("status")
	s.ok("setup")
}

func TestTheAuditTrailIsAppendOnly(t *testing.T) {
	conn := readySite(t).connect()
	for _, sql := range []string{"UPDATE onceward_audit SET reason = 'x'", "DELETE FROM onceward_audit", "TRUNCATE onceward_audit"} {
		if _, err := conn.Exec(context.Background(), sql); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}
