package faulttest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
)

// Each benchmark here is one long run of a worker process with the default settings: use -benchtime 1x.

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// reportPeak reads Linux's own account. The figure that wait gives would include this process's, from before exec.
func reportPeak(b *testing.B, p *process) {
	b.Helper()
	account, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	p.rig.Must(err)
	kibibytes, err := strconv.ParseFloat(string(highWaterMark.FindSubmatch(account)[1]), 64)
	p.rig.Must(err)
	b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
}

// awaitTotal waits for a counter to reach the total, for as long as it keeps rising.
func awaitTotal(r *rig.Rig, counter string, total int64) {
	r.T.Helper()
	sum := "SELECT sum(" + counter + ")::bigint FROM onceward_partitions"
	for done := int64(0); done < total; done = rig.Column[int64](r, sum)[0] {
		time.Sleep(time.Second)
		r.AwaitSQL("SELECT ("+sum+") > $1", done)
	}
}

func BenchmarkMemoryWithTenMillionWaiting(b *testing.B) {
	const total, perSend = 10_000_000, 50_000
	r := rig.New(b, plainDomain(), rig.Partitions(6))
	load := &stream{rig: r}
	for load.sent < total {
		load.send(perSend)
	}
	p := spawn(r)
	awaitTotal(r, "applied", total)
	reportPeak(b, p)
	r.Await(counts{Applied: total})
}

func BenchmarkMemoryWithAMillionHeld(b *testing.B) {
	const total, perSend = 1_000_000, 50_000
	r := rig.New(b, plainDomain(), rig.Partitions(6))
	load := &stream{rig: r}
	for load.sent < total+1 {
		events := load.next(int(min(perSend, total+1-load.sent)))
		for i := range events {
			events[i].Key, events[i].Seq = "hot", load.sent-int64(len(events)-1-i)
			if events[i].Seq == 1 {
				events[i].Fail = testdomain.Permanent
			}
		}
		r.Send(events...)
	}
	p := spawn(r)
	awaitTotal(r, "held", total)
	r.Heal("e0")
	r.ReplayAll()
	awaitTotal(r, "applied", total+1)
	reportPeak(b, p)
	load.settle()
}

// Large records take every path: a quarter of the keys start with a dead letter and are held, and all are emitted.
func BenchmarkMemoryWithMegabyteRecords(b *testing.B) {
	const total, size, deadKeys = 1000, 1_000_000, streamKeys / 4
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "compressed": kgo.Lz4Compression()} {
		b.Run(name, func(b *testing.B) {
			out := testenv.Name(b)
			r := rig.New(b, testdomain.New(testdomain.Runs, out), rig.Partitions(6))
			producer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Config.Kafka.Brokers, ",")...), kgo.DefaultProduceTopic(r.Topic),
				kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(1<<20))
			r.Must(err)
			defer producer.Close()
			load := &stream{rig: r, emit: out}
			for i, e := range load.next(total) {
				if i < deadKeys {
					e.Fail = testdomain.Permanent
				}
				record := rig.Record(0, e)
				record.Value = padded(record.Value, size)
				r.Must(producer.ProduceSync(b.Context(), record).FirstErr())
			}
			p := spawn(r)
			awaitTotal(r, "read", total)
			r.Exec("INSERT INTO healed SELECT event_id FROM onceward_inbox")
			r.ReplayAll()
			awaitTotal(r, "applied", total)
			load.settle()
			reportPeak(b, p)
		})
	}
}

// padded adds a field to a JSON object. A tenth of it is random, so it compresses about as well as real JSON.
func padded(object []byte, size int) []byte {
	object = append(bytes.TrimSuffix(object, []byte("}")), `,"padding":"`...)
	for len(object) < size {
		object = append(object, strings.Repeat(rand.Text(), 10)...)
	}
	return append(object[:size-2], `"}`...)
}
