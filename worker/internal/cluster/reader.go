package cluster

import (
	"log/slog"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/kafkaconf"
)

// reader is a consumer that asks about a group and never joins it.
type reader struct {
	*kafka.Consumer
	stop, stopped chan struct{}
}

func newReader(settings kafkaconf.Settings, group string, log *slog.Logger) (*reader, error) {
	consumer, err := kafka.NewConsumer(settings.Fetcher(group))
	if err != nil {
		return nil, err
	}
	r := &reader{consumer, make(chan struct{}), make(chan struct{})}
	go kafkaconf.ForwardLogs(consumer.Logs(), log)
	go r.logErrors(log)
	return r, nil
}

// logErrors looks now and then. Waiting inside the client would keep Go's scheduler awake.
func (r *reader) logErrors(log *slog.Logger) {
	defer close(r.stopped)
	for stopping := false; !stopping; {
		select {
		case <-r.stop:
			stopping = true
		case <-time.After(3 * time.Second):
		}
		for event := r.Poll(0); event != nil; event = r.Poll(0) {
			kafkaconf.LogEvent(event, log)
		}
	}
}

func (r *reader) close() {
	close(r.stop)
	<-r.stopped
	_ = r.Close() // It has no group to leave and nothing to commit.
}
