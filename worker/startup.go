package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/retry"
)

// refusalError is a reason not to start that waiting will not mend.
type refusalError struct{ error }

func (e refusalError) Unwrap() error { return e.error }

func refuse(format string, args ...any) error { return refusalError{fmt.Errorf(format, args...)} }

// awaitStart waits for both servers, and refuses a database or a cluster that is not set up for this worker.
func (e *Engine) awaitStart(ctx context.Context) error {
	defer e.note("start", nil)
	for failures := 1; ; failures++ {
		err := e.checkStart(ctx)
		kafkaErr, _ := errors.AsType[kafka.Error](err)
		if _, refused := errors.AsType[refusalError](err); err == nil || refused || errors.Is(err, store.ErrBehind) ||
			store.Refused(err) || kafkaErr.Code() == kafka.ErrTopicAuthorizationFailed {
			return err
		}
		if ctx.Err() == nil {
			e.note("start", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retry.Outage.Delay(failures)):
		}
	}
}

func (e *Engine) checkStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engineStepTimeout)
	defer cancel()
	if err := store.CheckSchema(ctx, e.pool, e.spec.Lines()...); err != nil {
		return err
	}
	if err := e.checkBinding(ctx, e.queries); err != nil {
		return err
	}
	topics, err := e.cluster.Topics(ctx, e.topics.All())
	if err != nil {
		return err
	}
	e.followTopics(ctx, topics)
	return missingTopic(e.topics.All(), topics)
}

// checkBinding makes sure that the database is this group's, and knows where each topic starts.
func (e *Engine) checkBinding(ctx context.Context, q *store.Queries) error {
	group, err := q.GroupOfDomain(ctx, e.spec.Name)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return refuse("the database is not bound to a group yet; run `onceward setup`")
	case err != nil:
		return err
	case group.Name != e.config.Group:
		return refuse("the database belongs to group %q, and group %q would apply history again; set ONCEWARD_GROUP=%s",
			group.Name, e.config.Group, group.Name)
	case e.groupID == 0:
		e.groupID = group.ID
	case e.groupID != group.ID:
		return refuse("the database was set up anew; restart the worker")
	}
	bound, err := q.BoundTopics(ctx, group.ID)
	for _, topic := range e.topics.Main {
		if err == nil && !slices.Contains(bound, topic) {
			return refuse("topic %s has no starting point yet; run `onceward setup`", topic)
		}
	}
	return err
}

func missingTopic(names []string, topics map[string]cluster.Topic) error {
	for _, name := range names {
		if _, exists := topics[name]; !exists {
			return refuse("topic %s does not exist; run `onceward setup`", name)
		}
	}
	return nil
}

// Lines are the engine's migrations and the domain's.
func (s Spec) Lines() []store.Line {
	if s.Migrations == nil {
		return []store.Line{store.EngineLine}
	}
	return []store.Line{store.EngineLine, {Name: s.Name, Files: s.Migrations}}
}
