package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/domain/settlement"
	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/heapfloor"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

type servers struct {
	postgres *devstack.Postgres
	brokers  string
}

// group has a database and topics of its own, and the default settings.
type group struct {
	*admin.Admin
	config worker.Config
	db     *pgx.Conn
}

func (s servers) setUp(ctx context.Context, name string) (_ *group, err error) {
	g := &group{config: worker.DefaultConfig()}
	g.config.Group, g.config.Topics, g.config.Kafka.Brokers, g.config.Logger = name, []string{name}, s.brokers, slog.New(slog.DiscardHandler)
	if g.config.DatabaseURL, err = s.postgres.CreateDatabase(ctx, name); err != nil {
		return nil, err
	}
	if g.Admin, err = admin.Open(ctx, g.config, settlement.New().Describe()); err != nil {
		return nil, err
	}
	if _, err = g.Setup(ctx, admin.SetupOptions{}); err == nil {
		g.db, err = pgx.Connect(ctx, g.config.DatabaseURL)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *group) close() {
	_ = g.db.Close(context.Background()) // The server goes too.
	g.Close()
}

// withWorker runs work beside a worker that owns every partition.
func (g *group) withWorker(ctx context.Context, service worker.Service, work func(context.Context) error) error {
	engine, err := worker.New(g.config, service)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	heapfloor.Keep(ctx)
	var running sync.WaitGroup
	var failure error
	running.Go(func() {
		defer stop()
		failure = engine.Run(ctx)
	})
	if err = g.await(ctx, "SELECT count(owner) = count(*) FROM onceward_partitions"); err == nil {
		err = work(ctx)
	}
	stop()
	running.Wait()
	return errors.Join(err, failure)
}

// await polls until the query gives true.
func (g *group) await(ctx context.Context, query string, args ...any) error {
	for {
		var holds bool
		if err := g.db.QueryRow(ctx, query, args...).Scan(&holds); err != nil || holds {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// idOf is as scattered as a producer's random ids, and the same in every run.
func idOf(kind string, n int) string {
	return uuid.NewMD5(uuid.Nil, []byte(kind+strconv.Itoa(n))).String()
}

const eventLine = `{"event_id":%q,"type":%q,"order_id":%q,"payment_id":%q,"merchant_id":"m%d","amount":%d,"currency":%q}` + "\n"

func writeEvent(w io.Writer, id, eventType string, n, amount int) {
	fmt.Fprintf(w, eventLine, id, eventType, idOf("order", n), idOf("payment", n), n%1000, amount, []string{"EUR", "USD", "GBP"}[n%3])
}

// writePayment gives payment n the amount n+1, by which the broken handler knows it.
func writePayment(w io.Writer, n int) { writeEvent(w, idOf("event", n), "order.paid", n, n+1) }

func (g *group) send(ctx context.Context, write func(io.Writer)) error {
	lines, feed := io.Pipe()
	defer lines.Close()
	go func() {
		buffered := bufio.NewWriter(feed)
		write(buffered)
		feed.CloseWithError(buffered.Flush())
	}()
	_, err := g.Send(ctx, lines, admin.SendOptions{})
	return err
}

func (g *group) verify(ctx context.Context) error {
	books, err := g.Verify(ctx)
	if err == nil && !books.OK {
		err = fmt.Errorf("the books are wrong: %+v", books)
	}
	return err
}
