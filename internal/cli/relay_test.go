package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/relay"
)

func TestTheRelayRunsWithNoGroupOrDomain(t *testing.T) {
	s := newSite(t)
	s.fails(1, "--outbox-only", "relay")
	s.fails(2, "outbox-only", "setup", "--outbox-only", "--from", "end")
	s.ok("setup", "--outbox-only", "--brokers", "127.0.0.1:1")
	s.wantRows("SELECT count(*) FROM onceward_groups UNION ALL SELECT count(to_regclass('effects'))", "0,0")

	conn := s.connect()
	for _, end := range []func(pgx.Tx, context.Context) error{pgx.Tx.Rollback, pgx.Tx.Commit} {
		tx := must(conn.Begin(t.Context()))
		if err := relay.Write(t.Context(), tx, relay.Record{Topic: s.topic, Key: []byte("k"), Value: []byte("from Go")}); err != nil {
			t.Fatal(err)
		}
		if err := end(tx, t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	s.exec(`INSERT INTO onceward_outbox (topic, key, value, header_keys, header_values)
		VALUES ($1, 'k', 'from SQL', ARRAY['event-id'::bytea], ARRAY['w-17'::bytea])`, s.topic)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var logs buffer
	exited := make(chan int, 1)
	go func() { exited <- cli.Run(ctx, s.service, []string{"relay"}, nil, &logs, &logs, s.getenv) }()
	testenv.Eventually(t, "relay logs its address", func() bool { return loggedAddress.MatchString(logs.String()) })
	await := func(path, text string) {
		t.Helper()
		testenv.Eventually(t, path+" says "+text, func() bool {
			response, err := http.Get("http://" + loggedAddress.FindStringSubmatch(logs.String())[1] + path)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			return strings.Contains(fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body)))), text)
		})
	}

	await("/readyz", s.topic)
	await("/healthz", "200")
	s.createTopic(s.topic, 1)
	await("/metrics", "onceward_outbox_published_total 2\n")
	await("/metrics", "onceward_outbox_oldest_due_age_seconds 0\n")
	await("/metrics", `onceward_source_up{source="postgres"} 1`)
	await("/readyz", "200")
	records := s.records(s.topic, 2)
	if got := fmt.Sprintf("%s, %s, %s", records[0].Value, records[1].Value, records[1].Headers[0].Value); got != "from Go, from SQL, w-17" {
		t.Errorf("published %s", got)
	}
	stop()
	s.expect(result{status: <-exited, stderr: logs.String()}, 0, "relay started")
}
