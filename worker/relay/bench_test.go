package relay_test

import (
	"slices"
	"testing"
	"time"

	"example.com/onceward/worker/relay"
)

// BenchmarkDrain publishes a backlog of 100-byte rows with a relay that is already connected.
func BenchmarkDrain(b *testing.B) {
	const rows = 500_000
	for _, c := range []struct {
		name         string
		topics, keys int
	}{{"distinct keys", 1, rows}, {"one hot key", 1, 1}, {"four topics", 4, 1000}} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b)
			running, _ := r.start()
			var backlog []relay.Record
			for range c.topics {
				topic := r.newTopic(6, nil)
				r.write(relay.Record{Topic: topic})
				backlog = append(backlog, series(topic, c.keys, 0, rows/c.topics/c.keys, 100)...)
			}
			total := c.topics
			r.published(total)
			for b.Loop() {
				b.StopTimer()
				r.write(backlog...)
				b.StartTimer()
				running.Wake()
				total += rows
				r.published(total)
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
			r.expectRows("true", 0)
		})
	}
}

// BenchmarkDelayedRow measures how long after its due time a row is confirmed and deleted.
func BenchmarkDelayedRow(b *testing.B) {
	r := newRig(b)
	topic, published := r.newTopic(1, nil), make(chan time.Time, 1)
	r.config.Published = func(string, int) { published <- time.Now() }
	r.start()
	var lateness []time.Duration
	for b.Loop() {
		due := time.Now().Add(310 * time.Millisecond)
		r.writeNotice(relay.Record{Topic: topic}, due)
		lateness = append(lateness, (<-published).Sub(due))
	}
	slices.Sort(lateness)
	b.ReportMetric(lateness[len(lateness)/2].Seconds()*1000, "median-ms-late")
}
