package settlement

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shop is the real engine running this domain on a database and topics of its own.
type shop struct {
	*testing.T
	config     worker.Config
	domain     worker.Domain[Movement]
	partitions int

	db       *pgxpool.Pool
	producer *kafka.Producer
	sent     int
}

// openShop has one partition and retries after an hour, so that outcomes follow from the order of events alone.
func openShop(t *testing.T, changes ...func(*shop)) *shop {
	t.Parallel()
	s := &shop{T: t, config: worker.DefaultConfig(), domain: New(), partitions: 1}
	s.config.DatabaseURL, s.config.Kafka.Brokers = testenv.Database(t), testenv.Brokers(t)
	s.config.Topics, s.config.Group = []string{testenv.Name(t)}, testenv.Name(t)
	s.config.Retry.Schedule = []time.Duration{time.Hour}
	s.config.LockTimeout, s.config.HandlerTimeout = time.Minute, time.Minute
	s.config.Logger = slog.New(slog.DiscardHandler)
	for _, change := range changes {
		change(s)
	}

	operator, err := admin.Open(t.Context(), s.config, s.domain.Spec)
	s.must(err)
	defer operator.Close()
	_, err = operator.Setup(t.Context(), admin.SetupOptions{Partitions: s.partitions})
	s.must(err)
	s.db, err = pgxpool.New(t.Context(), s.config.DatabaseURL)
	s.must(err)
	t.Cleanup(s.db.Close)
	s.producer, err = kafka.NewProducer(&kafka.ConfigMap{"bootstrap.servers": s.config.Kafka.Brokers, "enable.idempotence": true, "log_level": 3})
	s.must(err)
	t.Cleanup(s.producer.Close)

	engine, err := worker.New(s.config, s.domain)
	s.must(err)
	stopped := make(chan error)
	go func() { stopped <- engine.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error("the engine stopped with:", err)
		}
	})
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func line(id, eventType string, m Movement) string {
	return fmt.Sprintf(`{"event_id":%q,"type":%q,"order_id":%q,"payment_id":%q,"merchant_id":%q,"amount":%d,"currency":%q}`,
		id, eventType, m.OrderID, m.PaymentID, m.MerchantID, m.Amount, m.Currency)
}

// order is payment pN for order oN to merchant m1, in euros.
func order(n int, amount int64) Movement {
	return Movement{OrderID: fmt.Sprint("o", n), PaymentID: fmt.Sprint("p", n), MerchantID: "m1", Currency: "EUR", Amount: amount}
}

func paid(id string, n int, amount int64) string { return line(id, typePaid, order(n, amount)) }

func refunded(id string, n int, amount int64) string { return line(id, typeRefunded, order(n, amount)) }

// send deals the values out to the partitions in turn.
func (s *shop) send(values ...string) {
	s.Helper()
	reports := make(chan kafka.Event, len(values))
	for _, value := range values {
		s.must(s.producer.Produce(&kafka.Message{
			TopicPartition: kafka.TopicPartition{Topic: &s.config.Topics[0], Partition: int32(s.sent % s.partitions)},
			Key:            key([]byte(value)), Value: []byte(value),
		}, reports))
		s.sent++
	}
	for range values {
		s.must((<-reports).(*kafka.Message).TopicPartition.Error)
	}
}

// settle sends the values and waits until the engine has read all that was sent.
func (s *shop) settle(values ...string) {
	s.Helper()
	s.send(values...)
	s.await("SELECT sum(read)::bigint FROM onceward_partitions WHERE NOT is_retry", fmt.Sprint(s.sent))
}

// rows gives each row of a query as its values with spaces between.
func (s *shop) rows(query string) []string {
	s.Helper()
	rows, _ := s.db.Query(s.Context(), query)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		text := fmt.Sprintln(values...)
		return text[:len(text)-1], err
	})
	s.must(err)
	return lines
}

func (s *shop) await(query string, want ...string) {
	s.Helper()
	testenv.Eventually(s, fmt.Sprintf("%s gives %q", query, want), func() bool { return slices.Equal(s.rows(query), want) })
}

func (s *shop) expect(query string, want ...string) {
	s.Helper()
	if got := s.rows(query); !slices.Equal(got, want) {
		s.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

// begin runs a statement in a transaction that it leaves open.
func (s *shop) begin(statement string) pgx.Tx {
	s.Helper()
	tx, err := s.db.Begin(s.Context())
	s.must(err)
	s.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(s.Context(), statement)
	s.must(err)
	return tx
}

// faults lists the domain's checks that fail.
func (s *shop) faults(db worker.DB) []string {
	s.Helper()
	results, err := s.domain.Checks(s.Context(), db)
	s.must(err)
	var faults []string
	for _, result := range results {
		if result.Fault != "" {
			faults = append(faults, result.Name+": "+result.Fault)
		}
	}
	return faults
}

const (
	ledger   = "SELECT event_id, order_id, merchant_id, currency, amount FROM ledger_entries ORDER BY entry_id"
	payments = "SELECT payment_id, order_id, merchant_id, currency, amount, refunded FROM payments ORDER BY 1"
	balances = "SELECT merchant_id, currency, balance::text FROM merchant_balances ORDER BY 1, 2"
	parked   = "SELECT event_id, state::text FROM onceward_inbox ORDER BY source_offset"
	failures = "SELECT event_id, error_class, error_message FROM onceward_inbox WHERE state = 'dead' ORDER BY source_offset"
	counts   = `SELECT 'applied', sum(applied)::bigint, 'duplicate', sum(duplicate)::bigint, 'ignored', sum(ignored)::bigint,
		'dead', sum(dead)::bigint FROM onceward_partitions WHERE NOT is_retry`
	lockWaits = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
)
