package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"example.com/onceward/store"
	"example.com/onceward/worker"
	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/kafkaconf"
)

// SendOptions may be left zero.
type SendOptions struct {
	// Topic is the first of the configured topics unless it is set.
	Topic string
	// Source and Reason go into the audit trail.
	Source, Reason string
}

// SendResult is also valid beside an error.
type SendResult struct {
	Topic string `json:"topic"`
	// Sent counts the records that Kafka confirmed.
	Sent int64 `json:"sent"`
	// Keyless counts the lines in which the domain found no key.
	Keyless int64 `json:"keyless"`
	// Audited is false if the audit trail could not be written.
	Audited bool `json:"audited"`
}

// Send is Publish, recorded in the audit trail. Kafka and Postgres share no transaction, and sending
// must work while Postgres is down, so a failure to record is logged and is not an error.
func (a *Admin) Send(ctx context.Context, input io.Reader, options SendOptions) (SendResult, error) {
	if err := a.mayAct(); err != nil {
		return SendResult{}, err
	}
	result, err := Publish(ctx, a.cfg, a.spec, input, options.Topic)
	if result.Sent == 0 {
		return result, err
	}
	detail := struct {
		Topic    string `json:"topic"`
		Source   string `json:"source"`
		Sent     int64  `json:"sent"`
		Complete bool   `json:"complete"`
	}{result.Topic, store.Text(options.Source, maxReasonBytes), result.Sent, err == nil}
	// What went out before an interrupt is recorded too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	auditErr := a.inTx(ctx, func(q *store.Queries) error { return a.record(ctx, q, ActionSend, options.Reason, detail) })
	if result.Audited = auditErr == nil; !result.Audited {
		a.cfg.Logger.Warn("the records were sent, but the audit trail does not say so", "error", auditErr)
	}
	return result, err
}

// Publish sends each line of JSON Lines as a record, under the domain's key, in order per key and in
// constant memory. A malformed line goes as it is. It stops at the first failure, and needs no database.
func Publish(ctx context.Context, cfg worker.Config, spec worker.Spec, input io.Reader, topic string) (SendResult, error) {
	result := SendResult{Topic: cmp.Or(topic, cfg.Topics[0])}
	if err := checkDestination(ctx, cfg, result.Topic); err != nil {
		return result, err
	}
	sender, ctx, err := startSender(ctx, cfg, result.Topic)
	if err != nil {
		return result, err
	}
	// A read from a terminal or an idle pipe cannot be interrupted, but one from this pipe can.
	lines, feed := io.Pipe()
	defer lines.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })()
	go func() {
		_, err := io.Copy(feed, input)
		feed.CloseWithError(err)
	}()

	readErr := eachLine(lines, func(number int64, line []byte) error {
		var key []byte
		if spec.Key != nil {
			key = spec.Key(line)
		}
		if key == nil {
			result.Keyless++
		}
		return sender.send(ctx, number, key, line)
	})
	result.Sent, err = sender.finish(ctx)
	return result, cmp.Or(err, readErr)
}

func checkDestination(ctx context.Context, cfg worker.Config, topic string) error {
	if err := kafkaconf.CheckTopic(topic); err != nil {
		return InputError(err.Error())
	}
	client, err := cluster.Connect(cfg.Kafka, cfg.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	topics, err := describeTopics(ctx, client, cfg.Kafka.Brokers, []string{topic})
	if err == nil && len(topics) == 0 {
		return fmt.Errorf("topic %s does not exist; run `onceward setup`", topic)
	}
	return err
}
