package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// The delay before a retry is the same for all. It is short because the peers sleep through it.
const (
	retryDelay = 10 * time.Millisecond
	retries    = 5
)

// course is a stream, and what its trials can share.
type course struct {
	*stream
	// topic already holds the stream. If it is empty, each trial publishes to a topic of its own.
	topic string
	// template is a database, bound to the group of the same name, that each trial starts as a copy of.
	template string
}

// trial is one contestant's run of a workload, with a new database.
type trial struct {
	*arena
	course
	workload   workload
	contestant contestant
	// limit is how long the contestant may run, or zero for as long as it takes.
	limit time.Duration

	group, database, dlqTopic, outboxTopic, partnerURL string
	// databaseURL is the contestant's way to the database, and db is for watching and checking.
	databaseURL string
	db          *pgx.Conn
	connections int

	// fail ends the trial from any goroutine.
	fail     context.CancelCauseFunc
	cleanups []func() error
}

// try runs a trial. There is a result only if the books are right afterwards.
func (a *arena) try(ctx context.Context, w workload, c contestant, limit time.Duration) (r result, err error) {
	shared, err := a.courseOf(ctx, w)
	if err != nil {
		return r, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	t := &trial{arena: a, course: *shared, workload: w, contestant: c, limit: limit, fail: fail}
	defer func() { err = errors.Join(err, runCleanups(t.cleanups)) }()
	if c.prepare != nil {
		if err := c.prepare(ctx, a); err != nil {
			return r, err
		}
	}
	if err := t.prepare(ctx); err != nil {
		return r, err
	}
	r, err = w.measure(t, ctx)
	r.Workload, r.Contestant, r.Connections = w.name, c.name, t.connections
	return r, cmp.Or(context.Cause(ctx), err)
}

func (a *arena) courseOf(ctx context.Context, w workload) (c *course, err error) {
	if c = a.courses[w.name]; c != nil {
		return c, nil
	}
	c = &course{stream: w.stream(a.seed)}
	if c.prelude == 0 {
		if c.topic, err = a.createTopic(ctx, c.partitions); err != nil {
			return nil, err
		}
		if _, err := a.publish(ctx, c.topic, c.stream, c.sent, 0); err != nil {
			return nil, err
		}
	}
	if w.history > 0 {
		if c.template, err = a.fillTemplate(ctx, w, *c); err != nil {
			return nil, err
		}
	}
	a.courses[w.name] = c
	return c, nil
}

// fillTemplate makes a database with ids already processed. Building the index afterwards is far quicker,
// and a fill factor of 70 leaves it as random inserts would have.
func (a *arena) fillTemplate(ctx context.Context, w workload, c course) (string, error) {
	t := &trial{arena: a, course: c, workload: w}
	if err := t.prepare(ctx); err != nil {
		return "", err
	}
	defer t.db.Close(ctx)
	var key string
	if err := t.db.QueryRow(ctx, "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'processed_events_pkey'").Scan(&key); err != nil {
		return "", err
	}
	for _, statement := range []string{
		"ALTER TABLE processed_events DROP CONSTRAINT processed_events_pkey",
		fmt.Sprintf(`INSERT INTO processed_events (source_offset, processed_at, group_id, content, event_id, aggregate_id, event_type)
			SELECT n, now(), 1, uuid_send(id), id::text, id::text, 'order.paid'
			FROM (SELECT n, md5(n::text)::uuid AS id FROM (SELECT generate_series(1, %d) AS n) numbers OFFSET 0) ids`, w.history),
		"SET maintenance_work_mem = '2GB'",
		"ALTER TABLE processed_events ADD CONSTRAINT processed_events_pkey " + key + " WITH (fillfactor = 70)",
		"ALTER INDEX processed_events_pkey RESET (fillfactor)",
		"VACUUM (FREEZE, ANALYZE) processed_events",
	} {
		if _, err := t.db.Exec(ctx, statement); err != nil {
			return "", err
		}
	}
	return t.database, nil
}

func (t *trial) prepare(ctx context.Context) (err error) {
	t.database = uniqueName()
	t.group, t.databaseURL = cmp.Or(t.template, t.database), t.postgres.URL(t.database)
	topics := []*string{&t.dlqTopic}
	if t.topic == "" {
		topics = append(topics, &t.topic)
	}
	if t.workload.outbox {
		topics = append(topics, &t.outboxTopic)
	}
	for _, topic := range topics {
		if *topic, err = t.createTopic(ctx, t.partitions); err != nil {
			return err
		}
	}

	create := "CREATE DATABASE " + pgx.Identifier{t.database}.Sanitize()
	if t.template != "" {
		create += " STRATEGY file_copy TEMPLATE " + pgx.Identifier{t.template}.Sanitize()
	}
	if _, err := t.server.Exec(ctx, create); err != nil {
		return err
	}
	t.onClose(func() error { return t.postgres.DropDatabase(context.WithoutCancel(ctx), t.database) })
	if t.db, err = pgx.Connect(ctx, t.databaseURL); err != nil {
		return err
	}
	t.onClose(func() error { return t.db.Close(context.WithoutCancel(ctx)) })
	if err := t.runOnceward(ctx, "setup", "--from", "beginning"); err != nil {
		return err
	}
	if t.refusedBySQL > 0 {
		if _, err := t.db.Exec(ctx, fmt.Sprintf("ALTER TABLE ledger_entries ADD CHECK (amount <> %d)", refusedAmount)); err != nil {
			return err
		}
	}

	if t.workload.roundTrip > 0 {
		proxy, err := startDelayProxy(t.postgres.Addr(), t.workload.roundTrip)
		if err != nil {
			return err
		}
		t.onClose(proxy.Close)
		t.databaseURL = strings.Replace(t.databaseURL, t.postgres.Addr(), proxy.Addr().String(), 1)
	}
	if t.workload.call > 0 {
		t.partnerURL = t.serve(t.partner())
	}
	// No trial pays for flushing the one before it.
	_, err = t.db.Exec(ctx, "CHECKPOINT")
	return err
}

func (t *trial) onClose(cleanup func() error) { t.cleanups = append(t.cleanups, cleanup) }

// start starts the contestant. It is stopped when the trial ends, if not before.
func (t *trial) start(ctx context.Context) (running, error) {
	r, err := t.contestant.start(ctx, t)
	if r.stop != nil {
		r.stop = sync.OnceValue(r.stop)
		t.onClose(r.stop)
	}
	return r, err
}
