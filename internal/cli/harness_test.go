package cli_test

import (
	"context"
	"encoding/json"
	"flag"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for servers, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

// site is one installation: a database, a topic and a group, as an operator's shell sees them.
type site struct {
	t            *testing.T
	service      worker.Service
	env          map[string]string
	topic, group string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, service: testdomain.New(testdomain.Runs), topic: testenv.Name(t), group: testenv.Name(t)}
	s.env = map[string]string{
		"ONCEWARD_DATABASE_URL": testenv.Database(t), "ONCEWARD_BROKERS": testenv.Brokers(t),
		"ONCEWARD_TOPICS": s.topic, "ONCEWARD_GROUP": s.group, "ONCEWARD_HTTP_ADDR": "127.0.0.1:0",
		"ONCEWARD_RETRY_SCHEDULE": "10ms", "ONCEWARD_OPERATOR": "on-call",
	}
	return s
}

// readySite is set up with one partition, so that offsets are predictable.
func readySite(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	s.ok("setup", "--partitions", "1")
	return s
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type result struct {
	status         int
	stdout, stderr string
}

func (s *site) getenv(name string) string { return s.env[name] }

func (s *site) run(stdin string, args ...string) result {
	var stdout, stderr buffer
	status := cli.Run(s.t.Context(), s.service, args, strings.NewReader(stdin), &stdout, &stderr, s.getenv)
	return result{status, stdout.String(), stderr.String()}
}

// background is a command that is still running.
type background struct {
	stdout, stderr buffer
	cancel         context.CancelFunc
	wait           func() result
}

func (s *site) start(args ...string) *background {
	ctx, cancel := context.WithCancel(context.Background())
	b, exited := &background{cancel: cancel}, make(chan int, 1)
	go func() { exited <- cli.Run(ctx, s.service, args, strings.NewReader(""), &b.stdout, &b.stderr, s.getenv) }()
	b.wait = sync.OnceValue(func() result {
		status := <-exited
		return result{status, b.stdout.String(), b.stderr.String()}
	})
	s.t.Cleanup(func() { b.interrupt() })
	return b
}

// interrupt is Ctrl-C.
func (b *background) interrupt() result {
	b.cancel()
	return b.wait()
}

func (s *site) ok(args ...string) string {
	s.t.Helper()
	return s.expect(s.run("", args...), 0, "").stdout
}

func (s *site) fails(status int, mention string, args ...string) result {
	s.t.Helper()
	return s.expect(s.run("", args...), status, mention)
}

func (s *site) expect(got result, status int, mention string) result {
	s.t.Helper()
	if got.status != status || !strings.Contains(got.stdout+got.stderr, mention) {
		s.t.Fatalf("want status %d and %q, got %d\nstdout: %s\nstderr: %s", status, mention, got.status, got.stdout, got.stderr)
	}
	return got
}

func decodeLines[T any](t *testing.T, output string) []T {
	t.Helper()
	var all []T
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		all = append(all, value)
	}
	return all
}

func (s *site) send(events ...testdomain.Event) {
	s.t.Helper()
	var lines strings.Builder
	for _, event := range events {
		lines.WriteString(string(event.JSON()) + "\n")
	}
	s.expect(s.run(lines.String(), "send", "-"), 0, "")
}

func (s *site) status() admin.Status {
	s.t.Helper()
	return decodeLines[admin.Status](s.t, s.ok("status", "--json"))[0]
}

func (s *site) letters() []admin.Letter {
	s.t.Helper()
	return decodeLines[admin.Letter](s.t, s.ok("dlq", "list", "--json"))
}

func (s *site) awaitCounts(want admin.Counts) {
	s.t.Helper()
	var last admin.Counts
	testenv.Eventually(s.t, "the counts are as wanted", func() bool {
		status := s.status()
		if status.Counts != last {
			last = status.Counts
			s.t.Logf("counts are %+v, want %+v", last, want)
		}
		return status.Counts == want && *status.Lag == 0
	})
}

var loggedAddress = regexp.MustCompile(`addr=(\S+)`)

// startWorker runs `run` until stop is called or the test ends, and returns its HTTP address.
func (s *site) startWorker() (address string, stop func()) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var logs buffer
	exited := make(chan int)
	go func() {
		exited <- cli.Run(ctx, s.service, []string{"run"}, strings.NewReader(""), &logs, &logs, s.getenv)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if status := <-exited; status != 0 || s.t.Failed() {
			s.t.Errorf("run exited with %d:\n%s", status, logs.String())
		}
	})
	s.t.Cleanup(stop)
	testenv.Eventually(s.t, "run logs its address", func() bool { return loggedAddress.MatchString(logs.String()) })
	return loggedAddress.FindStringSubmatch(logs.String())[1], stop
}

func (s *site) connect() *pgx.Conn {
	s.t.Helper()
	conn := must(pgx.Connect(s.t.Context(), s.env["ONCEWARD_DATABASE_URL"]))
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func (s *site) exec(sql string, args ...any) {
	s.t.Helper()
	conn := s.connect()
	defer conn.Close(s.t.Context())
	if _, err := conn.Exec(s.t.Context(), sql, args...); err != nil {
		s.t.Fatal(err)
	}
}

// wantRows compares a query's one column, joined with commas.
func (s *site) wantRows(sql, want string) {
	s.t.Helper()
	if got := s.rows(sql); got != want {
		s.t.Fatalf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func (s *site) rows(sql string) (joined string) {
	s.t.Helper()
	conn := s.connect()
	defer conn.Close(s.t.Context())
	if err := conn.QueryRow(s.t.Context(), "SELECT array_to_string(ARRAY("+sql+"), ',')").Scan(&joined); err != nil {
		s.t.Fatal(err)
	}
	return joined
}

func (s *site) kafkaAdmin() *kafka.AdminClient {
	client := must(kafka.NewAdminClient(&kafka.ConfigMap{"bootstrap.servers": s.env["ONCEWARD_BROKERS"]}))
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) createTopic(name string, partitions int) {
	s.t.Helper()
	client := s.kafkaAdmin()
	results := must(client.CreateTopics(s.t.Context(), []kafka.TopicSpecification{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}}))
	if results[0].Error.Code() != kafka.ErrNoError {
		s.t.Fatal(results[0].Error)
	}
	testenv.Eventually(s.t, "the topic has leaders", func() bool {
		last := kafka.TopicPartition{Topic: &name, Partition: int32(partitions - 1)}
		listed, err := client.ListOffsets(s.t.Context(), map[kafka.TopicPartition]kafka.OffsetSpec{last: kafka.LatestOffsetSpec})
		for _, info := range listed.ResultInfos {
			return err == nil && info.Error.Code() == kafka.ErrNoError
		}
		return false
	})
}

// records reads the first n records of a topic's partition 0.
func (s *site) records(topic string, n int) []*kafka.Message {
	s.t.Helper()
	consumer := must(kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": s.env["ONCEWARD_BROKERS"], "group.id": testenv.Name(s.t), "enable.auto.commit": false,
	}))
	defer consumer.Close()
	if err := consumer.Assign([]kafka.TopicPartition{{Topic: &topic, Offset: kafka.OffsetBeginning}}); err != nil {
		s.t.Fatal(err)
	}
	var records []*kafka.Message
	for range n {
		record, err := consumer.ReadMessage(90 * time.Second)
		if err != nil {
			s.t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func event(id, key string) testdomain.Event { return testdomain.Event{ID: id, Key: key, Amount: 1} }

func failing(id, key string) testdomain.Event {
	return testdomain.Event{ID: id, Key: key, Amount: 1, Fail: testdomain.Permanent}
}
