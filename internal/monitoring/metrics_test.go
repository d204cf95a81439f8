package monitoring_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

const (
	mainLag    = "consumer_lag{kind=main,partition=0,topic=T}"
	retryLag   = "consumer_lag{kind=retry,partition=0,topic=T.retry}"
	stalled    = "partition_stalled{kind=main,partition=0,topic=T}"
	postgresUp = "source_up{source=postgres}"
	kafkaUp    = "source_up{source=kafka}"
)

func TestCountersStartAtZeroAndCountCommittedWork(t *testing.T) {
	t.Parallel()
	r := rig.New(t, new(bank).domain())
	in := start(r)
	zeros := series{}
	for name := range strings.FieldsSeq(`events_applied_total duplicates_skipped_total retry_attempts_total dlq_published_total
		dead_letters_total{class=transient} dead_letters_total{class=permanent} dead_letters_total{class=bug} dead_letters_total{class=conflict}
		dead_letters_open oldest_dead_letter_age_seconds replayed_total{outcome=applied} replayed_total{outcome=failed} held_events
		outbox_oldest_due_age_seconds batch_size_count transaction_seconds_count end_to_end_seconds_count breaker_open{partner=bank}
		paused calls_paused ` + mainLag + " " + retryLag + " " + stalled) {
		zeros[name] = 0
	}
	before := in.await(zeros)

	// The SQL errors roll their batch back, and its good events run again.
	r.Send(event{ID: "a1", Key: "a"}, event{ID: "a1", Key: "a"}, event{ID: "a1", Key: "a", Amount: 2},
		event{ID: "b1", Key: "b", Fail: testdomain.Deferred}, event{ID: "b2", Key: "b"},
		event{ID: "c1", Key: "c", Fail: testdomain.Transient}, event{ID: "d1", Key: "d", Fail: testdomain.Panic},
		event{ID: "e1", Key: "e", Fail: testdomain.Ignore}, event{ID: "f1", Key: "f", Type: "call"}, event{ID: "g1", Key: "g"})
	r.Await(admin.Counts{Applied: 3, Duplicate: 1, Ignored: 1, Dead: 4, Waiting: 1, Held: 1})
	// The outbox has carried four dead letters, two retries and the audit entry of the setup.
	want := series{
		"events_applied_total": 3, "duplicates_skipped_total": 1, "events_ignored_total": 1, "retry_attempts_total": 2,
		"dlq_published_total": 4, "outbox_published_total": 7, "dead_letters_open": 4, "held_events": 1, "waiting_events": 1,
		"end_to_end_seconds_count": 3, "calls_total{partner=bank,result=answered}": 1,
	}
	for _, class := range worker.Classes() {
		want[fmt.Sprintf("dead_letters_total{class=%s}", class)] = 1
		want[fmt.Sprintf("dead_letters_recent{class=%s}", class)] = 1
	}
	in.await(want)

	r.Heal("b1", "c1")
	for _, letter := range r.Letters() {
		if letter.EventID != "a1" {
			r.Replay(letter)
		}
	}
	after := in.await(series{
		"replayed_total{outcome=applied}": 2, "replayed_total{outcome=failed}": 1, "events_applied_total": 6, "retry_attempts_total": 2,
		"dead_letters_total{class=bug}": 2, "dead_letters_open": 2, "held_events": 0,
	})
	if !slices.Equal(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		t.Errorf("the set of series has changed from\n%v\nto\n%v", before, after)
	}
	if after["rebalances_total"] < 1 || after["pool_connections{state=max}"] < 1 {
		t.Errorf("got %v", after)
	}
}

func TestEveryInstanceReportsTheWholeGroupWhilePaused(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Runs))
	instances := []instance{start(r), start(r)}
	r.Send(event{ID: "a1", Key: "a", Fail: testdomain.Permanent}, event{ID: "a2", Key: "a"}, event{ID: "b1", Key: "b", Fail: testdomain.Permanent})
	r.Await(admin.Counts{Dead: 2, Waiting: 1, Held: 1})
	_, err := r.Admin.Pause(t.Context(), "test")
	r.Must(err)
	r.Send(event{ID: "c1", Key: "c"}, event{ID: "c2", Key: "c"})
	r.Replay(r.Letters()[0])
	r.Exec("UPDATE onceward_inbox SET first_dead_at = now() - interval '1 hour'")
	r.Exec("INSERT INTO onceward_outbox (topic, created_at) VALUES ('missing', now() - interval '10 minutes')")
	r.Exec("UPDATE onceward_groups SET calls_paused = 'restored'")
	r.Exec("UPDATE onceward_partitions SET stalled = 'a gap' WHERE NOT is_retry")

	for _, in := range instances {
		got := in.await(series{
			"paused": 1, "calls_paused": 1, mainLag: 2, retryLag: 1, stalled: 1, "stored_offset{kind=main,partition=0,topic=T}": 3,
			"dead_letters_open": 1, "dead_letters_recent{class=permanent}": 0, "held_events": 1,
		})
		for name, least := range (series{"oldest_dead_letter_age_seconds": 3600, "outbox_oldest_due_age_seconds": 600}) {
			if got[name] < least || got[name] > 2*least {
				t.Errorf("%s is %v, want a little over %v", name, got[name], least)
			}
		}
	}
}

func TestAnOpenBreakerShows(t *testing.T) {
	t.Parallel()
	partner := new(bank)
	partner.down.Store(true)
	r := rig.New(t, partner.domain())
	in := start(r)
	for i := range 30 {
		r.Send(event{ID: fmt.Sprint(i), Type: "call"})
	}
	in.await(series{"breaker_open{partner=bank}": 1, "waiting_events": 30, "retry_attempts_total": 0})
	in.probe("/readyz", http.StatusServiceUnavailable, "partner bank is down")
	in.probe("/healthz", http.StatusOK, "ok")
	partner.down.Store(false)
	in.await(series{"breaker_open{partner=bank}": 0, "events_applied_total": 30, "retry_attempts_total": 0})
}

func (in instance) probe(path string, wanted int, mention string) {
	in.r.T.Helper()
	in.r.Eventually(path+" says "+mention, func() bool {
		status, body := get(in.r.T, "http://"+in.address+path)
		return status == wanted && strings.Contains(body, mention)
	})
}

func (s series) lacks(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if value, present := s[name]; present {
			t.Errorf("%s cannot be known, yet it is %v", name, value)
		}
	}
}

func TestAScrapeLeavesOutWhatPostgresCannotTell(t *testing.T) {
	t.Parallel()
	postgres := testenv.OwnPostgres(t)
	r := rig.New(t, testdomain.New(testdomain.Runs), func(r *rig.Rig) {
		var err error
		r.Config.DatabaseURL, err = postgres.CreateDatabase(t.Context(), "books")
		r.Must(err)
	})
	in := start(r)
	r.Send(event{ID: "a1", Key: "a"})
	working := series{postgresUp: 1, kafkaUp: 1, mainLag: 0, "events_applied_total": 1}
	in.await(working)
	unknown := func() {
		t.Helper()
		in.await(series{postgresUp: 0, "events_applied_total": 1}).lacks(t, mainLag, "dead_letters_open", "paused", kafkaUp)
		in.probe("/healthz", http.StatusOK, "ok")
	}

	// Behind a lock, Postgres is as silent as behind a broken network.
	tx, err := r.DB.Begin(t.Context())
	r.Must(err)
	defer tx.Rollback(t.Context())
	_, err = tx.Exec(t.Context(), "LOCK onceward_groups")
	r.Must(err)
	unknown()
	r.Must(tx.Rollback(t.Context()))
	in.await(working)

	postgres.Crash()
	unknown()
	r.Must(postgres.Start(t.Context()))
	in.await(working)
}

func TestAScrapeLeavesOutTheLagWhileKafkaIsSilent(t *testing.T) {
	t.Parallel()
	broker := testenv.OwnBroker(t)
	r := rig.New(t, testdomain.New(testdomain.Runs), rig.With(func(c *worker.Config) { c.Kafka.Brokers = broker.Addr() }))
	in := start(r)
	r.Send(event{ID: "a1", Key: "a", Fail: testdomain.Permanent})
	in.await(series{kafkaUp: 1, mainLag: 0, "dead_letters_open": 1})

	var silent atomic.Bool
	silent.Store(true)
	broker.Cluster().Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		return nil, nil, silent.Load()
	})
	in.await(series{postgresUp: 1, kafkaUp: 0, "dead_letters_open": 1, stalled: 0}).lacks(t, mainLag, retryLag)
	in.probe("/healthz", http.StatusOK, "ok")
	if !in.log.Has("gauges are left out") {
		t.Error("the log should say why")
	}
	silent.Store(false)
}
