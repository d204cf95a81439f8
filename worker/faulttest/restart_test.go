package faulttest

import (
	"testing"
	"time"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/rig"
	"example.com/onceward/worker"
)

// BenchmarkGracefulRestart stops and starts workers under load, on an Apache Kafka of its own, and reports
// the longest that any partition went without a commit. Use -benchtime 1x.
func BenchmarkGracefulRestart(b *testing.B) {
	// These are Kafka's own defaults, which the development stack would shorten.
	kafka, err := devstack.StartKafka(b.Context(), devstack.KafkaOptions{Properties: map[string]string{
		"group.initial.rebalance.delay.ms": "3000", "group.consumer.heartbeat.interval.ms": "5000",
		"group.consumer.min.heartbeat.interval.ms": "5000", "group.consumer.session.timeout.ms": "45000",
	}})
	if err != nil {
		b.Fatal(err)
	}
	defer kafka.Close()
	for _, group := range []struct {
		name       string
		workers    int
		properties []string
	}{
		{"only worker", 1, nil},
		{"one of two", 2, nil},
		{"range", 2, []string{"partition.assignment.strategy=range"}},
		{"static member", 1, []string{"group.instance.id=only"}},
		{"consumer protocol", 2, []string{"group.protocol=consumer"}},
	} {
		b.Run(group.name, func(b *testing.B) {
			r := rig.New(b, plainDomain(), rig.Partitions(6), properties(group.properties...),
				rig.With(func(c *worker.Config) { c.Kafka.Brokers = kafka.Addr() }))
			b.ReportMetric(longestPause(r, group.workers).Seconds(), "pause-s")
		})
	}
}

func longestPause(r *rig.Rig, workers int) time.Duration {
	const restarts = 3
	var since time.Time
	var restarting *process
	for range workers {
		restarting = spawn(r)
	}
	awaitFlow := func() time.Time {
		r.AwaitOwners(workers)
		now := rig.Column[time.Time](r, "SELECT now()")[0]
		r.AwaitSQL("SELECT min(moved_at) > $1 FROM onceward_partitions WHERE NOT is_retry", now)
		return now
	}
	load := &stream{rig: r}
	load.during(func() {
		since = awaitFlow()
		for range restarts {
			restarting.stop()
			restarting = spawn(r)
			awaitFlow()
		}
	})
	load.settle()
	return rig.Column[time.Duration](r, `SELECT max(pause) FROM (
		SELECT processed_at - lag(processed_at) OVER (PARTITION BY partition_id ORDER BY processed_at) AS pause
		FROM processed_events WHERE processed_at > $1) pauses`, since)[0]
}
