package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// Patiently repeats a question through the moments after a topic was created or a leader or coordinator moved,
// which brokers learn of one by one. It is for commands: a worker has its own way to wait.
func Patiently[T any](ctx context.Context, ask func() (T, error)) (T, error) {
	patience := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(2*Timeout))
	return backoff.RetryWithData(func() (T, error) {
		answer, err := ask()
		if !passes(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithContext(patience, ctx))
}

// passes lists the refusals that Kafka's protocol calls retriable, as librdkafka marks none of an admin call's.
// Silence is not among them: a command that cannot reach Kafka should say so after one timeout.
func passes(err error) bool {
	switch refusal, _ := errors.AsType[kafka.Error](err); refusal.Code() {
	case kafka.ErrNotLeaderForPartition, kafka.ErrLeaderNotAvailable, kafka.ErrReplicaNotAvailable,
		kafka.ErrUnknownLeaderEpoch, kafka.ErrFencedLeaderEpoch, kafka.ErrOffsetNotAvailable, kafka.ErrKafkaStorageError,
		kafka.ErrUnknownTopicOrPart, kafka.ErrUnknownTopicID, kafka.ErrUnknownTopic, kafka.ErrUnknownPartition,
		kafka.ErrNotCoordinator, kafka.ErrCoordinatorNotAvailable, kafka.ErrCoordinatorLoadInProgress, kafka.ErrUnstableOffsetCommit,
		kafka.ErrRequestTimedOut, kafka.ErrNetworkException:
		return true
	default:
		return false
	}
}
