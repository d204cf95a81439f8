// Package faulttest checks the engine's promises while servers, workers and operators misbehave.
package faulttest

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them fit than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

type (
	event   = testdomain.Event
	decoded = worker.Event[testdomain.Event]
	counts  = admin.Counts
)

func plainDomain() worker.Domain[event] { return testdomain.New(testdomain.Runs) }

// hooked is the test domain with a hook that runs after each event's write, inside its transaction.
func hooked(hook func(ctx context.Context, tx *worker.Tx, e *decoded) error) worker.Domain[event] {
	domain := plainDomain()
	domain.Apply = worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		if err := testdomain.Write(ctx, tx, e); err != nil {
			return err
		}
		return hook(ctx, tx, e)
	})
	return domain
}

// noRetries makes the first attempt that is spent show as a dead letter.
var noRetries = rig.With(func(c *worker.Config) { c.Retry.Schedule, c.Retry.Attempts = nil, 1 })

// properties adds Kafka properties, each written as name=value.
func properties(pairs ...string) rig.Option {
	return rig.With(func(c *worker.Config) {
		merged := map[string]string{}
		maps.Copy(merged, c.Kafka.Properties)
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			merged[name] = value
		}
		c.Kafka.Properties = merged
	})
}

func onDatabase(url string) rig.Option {
	return rig.With(func(c *worker.Config) { c.DatabaseURL = url })
}

func onBroker(broker *devstack.Broker) rig.Option {
	return rig.With(func(c *worker.Config) { c.Kafka.Brokers = broker.Addr() })
}

// onOwnPostgres sets a group up on a server that the test may break.
func onOwnPostgres(t *testing.T, service worker.Service, options ...rig.Option) (*rig.Rig, *devstack.Postgres) {
	t.Helper()
	postgres := testenv.OwnPostgres(t)
	return rig.New(t, service, append(options, onDatabase(postgres.URL("postgres")))...), postgres
}

func kafkaAdmin(r *rig.Rig) *kafka.AdminClient {
	r.T.Helper()
	client, err := kafka.NewAdminClient(&kafka.ConfigMap{"bootstrap.servers": r.Config.Kafka.Brokers, "log_level": 0})
	r.Must(err)
	r.T.Cleanup(client.Close)
	return client
}

func status(r *rig.Rig) admin.Status {
	r.T.Helper()
	var status admin.Status
	r.Eventually("the status can be read", func() bool {
		var err error
		status, err = r.Admin.Status(r.T.Context())
		return err == nil
	})
	return status
}

// awaitMirror waits until Kafka's committed offsets are the stored ones.
func awaitMirror(r *rig.Rig) {
	r.T.Helper()
	r.Eventually("Kafka mirrors the stored offsets", func() bool {
		return !slices.ContainsFunc(status(r).Partitions, func(p admin.PartitionOffsets) bool {
			return !p.Retry && (p.Stored == nil || p.Committed == nil || *p.Committed != *p.Stored)
		})
	})
}

func awaitReady(r *rig.Rig, w rig.Worker) {
	r.T.Helper()
	r.Eventually("the worker is ready", func() bool { return len(w.Waiting()) == 0 })
}

func awaitLog(r *rig.Rig, text string) {
	r.T.Helper()
	r.Eventually("the log has "+text, func() bool { return r.Log.Has(text) })
}

func rewind(r *rig.Rig) {
	r.T.Helper()
	plan, err := r.Admin.PlanMoves(r.T.Context(), admin.Scope{}, admin.Beginning)
	r.Must(err)
	_, err = r.Admin.MoveOffsets(r.T.Context(), plan, "test")
	r.Must(err)
}

func wantApplied(r *rig.Rig, ids ...string) {
	r.T.Helper()
	if got := r.Applied(); !slices.Equal(got, ids) {
		r.T.Fatalf("applied %v, want %v", got, ids)
	}
}

// stream sends good events, numbered from 1 within each of its keys.
type stream struct {
	rig  *rig.Rig
	sent int64
	// emit names a topic that gets a copy of each event.
	emit string
}

const streamKeys = 40

func (s *stream) next(n int) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{
			ID: fmt.Sprint("e", s.sent), Key: fmt.Sprint("k", s.sent%streamKeys), Seq: s.sent/streamKeys + 1, Amount: 1, Emit: s.emit,
		}
		s.sent++
	}
	return events
}

func (s *stream) send(n int) {
	s.rig.T.Helper()
	s.rig.Send(s.next(n)...)
}

// during keeps events coming until the action is over.
func (s *stream) during(action func()) {
	s.rig.T.Helper()
	over, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			s.send(streamKeys)
			select {
			case <-over:
				return
			case <-time.After(25 * time.Millisecond):
			}
		}
	}()
	defer func() {
		close(over)
		<-stopped
	}()
	action()
}

// settle waits until every event sent is applied, once and in order, and nothing else has happened.
func (s *stream) settle() {
	s.rig.T.Helper()
	s.settleBeside(counts{})
}

// settleBeside is settle for a topic that also has records that are not the stream's and leave no effect.
func (s *stream) settleBeside(others counts) {
	r := s.rig
	r.T.Helper()
	others.Applied = s.sent
	r.Await(others)
	inPlace := rig.Column[bool](r, "SELECT seq = row_number() OVER (PARTITION BY key ORDER BY n) FROM effects")
	if int64(len(inPlace)) != s.sent || slices.Contains(inPlace, false) {
		r.T.Fatalf("%d effects for %d events; first out of place: %d", len(inPlace), s.sent, slices.Index(inPlace, false))
	}
}
