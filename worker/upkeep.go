package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

const (
	surveyInterval = 200 * time.Millisecond
	// A worker that has had nothing to do for idleAfter surveys less often.
	idleAfter, idleSurveyInterval = 2 * time.Second, 750 * time.Millisecond
	upkeepInterval                = 3 * time.Second
)

func fixed(pause time.Duration) func() time.Duration { return func() time.Duration { return pause } }

func (s *scheduler) surveyPause() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused || len(s.partitions) == 0 {
		return surveyInterval
	}
	for _, p := range s.partitions {
		if p.hasCalling || time.Since(p.lastServed) < idleAfter {
			return surveyInterval
		}
	}
	return idleSurveyInterval
}

// every runs a chore again and again, and reports its last result under the subject in Waiting.
func (e *Engine) every(ctx context.Context, pause func() time.Duration, subject string, chore func(context.Context) error) {
	for {
		err := chore(ctx)
		if ctx.Err() != nil {
			return
		}
		e.note(subject, err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause()):
		}
	}
}

// survey finds what others have changed: a pause, a moved offset, a restore, or inbox rows made ready.
func (e *Engine) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	asked := time.Now()
	var rows []store.SurveyPartitionsRow
	err := store.InTx(ctx, e.pool, store.Brief, func(q *store.Queries) (err error) {
		rows, err = q.SurveyPartitions(ctx, e.groupID)
		return err
	})
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return errors.New("the database has no offsets for this group; run `onceward setup`")
	}
	if rows[0].ReadOnly {
		// After a failover, the pool's connections may lead to what is now a replica.
		e.pool.Reset()
		return errors.New("the database is read-only")
	}
	byName := make(map[cluster.Partition]store.SurveyPartitionsRow, len(rows))
	for _, row := range rows {
		byName[cluster.Partition{Topic: row.Topic, Number: row.Partition}] = row
	}

	s := e.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused != rows[0].Paused {
		s.paused = rows[0].Paused
		e.log.Info("the group's pause has changed", "paused", s.paused)
	}
	s.callsPaused = rows[0].CallsPaused != nil
	for name, p := range s.partitions {
		row := byName[name]
		p.hasCalling = row.HasCalling
		changed := row.Turn != p.turn || row.Owner == nil || *row.Owner != e.id
		// A turn checks the fence under the lock, so a guess that is out of date costs only that turn.
		// Ready rows count on a busy partition too: under a backlog it is hardly ever anything else.
		if p.taken && (row.HasReady || (changed && p.busy == nil && p.lastCommit.Before(asked))) {
			p.parkedDue = true
		}
	}
	for name, row := range byName {
		if row.Waiting > 0 {
			e.adoptIfOrphan(name)
		}
	}
	e.startCalls()
	s.work.Signal()
	return nil
}

// watchTopics notices a topic that was deleted and created again, and whether Kafka answers at all.
func (e *Engine) watchTopics(ctx context.Context) error {
	topics, err := e.cluster.Topics(ctx, slices.Concat(e.topics.Main, e.topics.Retry))
	if err != nil {
		return err
	}
	e.followTopics(ctx, topics)
	return missingTopic(slices.Concat(e.topics.Main, e.topics.Retry), topics)
}

// tidy ends transactions that frozen workers left open, and sends lost retry records again.
func (e *Engine) tidy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engineStepTimeout)
	defer cancel()
	ended, err := e.queries.EndOverdueTransactions(ctx)
	if err != nil {
		return err
	}
	if ended > 0 {
		e.log.Warn("ended transactions that had outlived their limits", "count", ended)
	}
	for more := true; more && err == nil; {
		more, err = e.resend(ctx)
	}
	return err
}

func (e *Engine) resend(ctx context.Context) (more bool, err error) {
	const page = 1000
	owned := e.scheduler.takenByID()
	params := store.TakeOverdueRetriesParams{GroupID: e.groupID, OverdueMs: e.config.ResendAfter.Milliseconds(), MaxRows: page}
	for id := range owned {
		params.PartitionIds = append(params.PartitionIds, id)
	}
	if len(owned) == 0 {
		return false, nil
	}
	sent := 0
	err = store.InTx(ctx, e.pool, store.Brief, func(q *store.Queries) error {
		ids, err := q.TakeOverdueRetries(ctx, params)
		for sent = len(ids); err == nil && len(ids) > 0; {
			var rows []store.InboxRow
			rows, err = q.LoadInbox(ctx, store.LoadInboxParams{Ids: ids, MaxRows: page, MaxBytes: int64(e.config.BatchBytes)})
			if err != nil {
				break
			}
			notices := make([]store.InsertOutboxParams, len(rows))
			for i := range rows {
				notices[i] = e.noticeOf(&rows[i], owned[rows[i].PartitionID])
				ids = slices.DeleteFunc(ids, func(id uuid.UUID) bool { return id == rows[i].ID })
			}
			_, err = q.InsertOutbox(ctx, notices)
		}
		return err
	})
	if err == nil && sent > 0 {
		e.log.Warn("retry records did not come back and were sent again", "count", sent)
		e.relay.Wake()
	}
	return sent == page, err
}

// takenByID lists the main partitions that this worker runs. It is empty while the group is paused.
func (s *scheduler) takenByID() map[int32]*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := map[int32]*partition{}
	for _, p := range s.partitions {
		if p.taken && !p.isRetry && !s.paused {
			taken[p.id] = p
		}
	}
	return taken
}
