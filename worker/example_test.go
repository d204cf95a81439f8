package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
	"example.com/onceward/worker/identity"
)

type Deposit struct {
	Account string `json:"account"`
	Amount  int64  `json:"amount"`
}

const creditAccount = `INSERT INTO accounts VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + $2`

// bankDomain is a whole domain but for its handler.
func bankDomain(handler worker.Handler[Deposit]) worker.Domain[Deposit] {
	const schema = "-- +goose Up\nCREATE TABLE accounts (id text PRIMARY KEY, balance bigint NOT NULL);"
	return worker.Domain[Deposit]{
		Spec: worker.Spec{
			Name: "bank", Topic: "deposits", Key: identity.Key("account"),
			Migrations: fstest.MapFS{"00001_accounts.sql": {Data: []byte(schema)}},
		},
		Decode: identity.JSON(identity.Field("id"), func(e *worker.Event[Deposit]) error {
			e.AggregateID = e.Payload.Account
			return nil
		}),
		Apply: handler,
	}
}

// The second copy of e1 changes nothing, and e3 fails alone.
func ExampleEach() {
	handler := worker.Each(func(ctx context.Context, tx *worker.Tx, e *worker.Event[Deposit]) error {
		if e.Payload.Amount <= 0 {
			return worker.Permanent(errors.New("nothing to deposit"))
		}
		_, err := tx.Exec(ctx, creditAccount, e.Payload.Account, e.Payload.Amount)
		return err
	})
	runBank(bankDomain(handler),
		`{"id":"e1","account":"ana","amount":100}`,
		`{"id":"e1","account":"ana","amount":100}`,
		`{"id":"e2","account":"ana","amount":20}`,
		`{"id":"e3","account":"bo","amount":0}`)
	// Output:
	// applied 2, duplicate 1, dead 1
	// ana has 120
}

// No call has two events of one account, which this statement could not take.
func ExampleWaves() {
	handler := worker.Waves(func(ctx context.Context, tx *worker.Tx, events []*worker.Event[Deposit]) error {
		var accounts []string
		var amounts []int64
		for _, e := range events {
			accounts, amounts = append(accounts, e.Payload.Account), append(amounts, e.Payload.Amount)
		}
		_, err := tx.Exec(ctx, `INSERT INTO accounts SELECT * FROM unnest($1::text[], $2::bigint[]) ORDER BY 1
			ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + excluded.balance`, accounts, amounts)
		return err
	})
	runBank(bankDomain(handler),
		`{"id":"e1","account":"ana","amount":100}`,
		`{"id":"e2","account":"bo","amount":7}`,
		`{"id":"e3","account":"ana","amount":20}`)
	// Output:
	// applied 3, duplicate 0, dead 0
	// ana has 120
	// bo has 7
}

// The handler decides in memory and writes once per account. Rejecting e2 holds e4, which has its key.
func ExampleRuns() {
	handler := worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[Deposit]) error {
		sums := map[string]int64{}
		for e := range batch.All() {
			if e.Payload.Amount <= 0 {
				e.Reject(worker.Permanent(errors.New("nothing to deposit")))
				continue
			}
			sums[e.Payload.Account] += e.Payload.Amount
		}
		writes := &pgx.Batch{}
		for _, account := range slices.Sorted(maps.Keys(sums)) {
			writes.Queue(creditAccount, account, sums[account])
		}
		return tx.SendBatch(ctx, writes).Close()
	})
	runBank(bankDomain(handler),
		`{"id":"e1","account":"ana","amount":100}`,
		`{"id":"e2","account":"bo","amount":0}`,
		`{"id":"e3","account":"ana","amount":20}`,
		`{"id":"e4","account":"bo","amount":7}`)
	// Output:
	// applied 2, duplicate 0, dead 1
	// ana has 120
}

// This domain reads what it emits: each large deposit earns one bonus, however often it arrives.
func ExampleTx_Emit() {
	domain := bankDomain(worker.Each(func(ctx context.Context, tx *worker.Tx, e *worker.Event[Deposit]) error {
		if e.Payload.Amount >= 100 {
			bonus, err := json.Marshal(map[string]any{"id": "bonus-" + e.ID, "account": e.Payload.Account, "amount": 1})
			if err != nil {
				return err
			}
			tx.Emit(e, worker.Message{Topic: "bonuses", Key: e.Record.Key, Value: bonus})
		}
		_, err := tx.Exec(ctx, creditAccount, e.Payload.Account, e.Payload.Amount)
		return err
	}))
	domain.Prepare = func(worker.Config) (worker.OwnTopics, error) {
		return worker.OwnTopics{Emits: []string{"bonuses"}, Reads: []string{"bonuses"}}, nil
	}
	runBank(domain, `{"id":"e1","account":"ana","amount":100}`, `{"id":"e1","account":"ana","amount":100}`)
	// Output:
	// applied 2, duplicate 1, dead 0
	// ana has 101
}

func ExampleFields() {
	fmt.Println(bytes.Equal(worker.Fields("ab", "c"), worker.Fields("a", "bc")))
	// Output: false
}

// runBank does on throwaway servers what `onceward setup`, `send` and `run` do, and prints the result.
func runBank(domain worker.Domain[Deposit], events ...string) {
	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	defer stop()
	postgres := orPanic(devstack.StartPostgres(ctx, devstack.PostgresOptions{NonDurable: true}))
	defer postgres.Close()
	broker := orPanic(devstack.StartBroker(devstack.BrokerOptions{}))
	defer broker.Close()

	config := worker.DefaultConfig()
	config.DatabaseURL, config.Kafka.Brokers = postgres.URL("postgres"), broker.Addr()
	config.Topics, config.Group = []string{domain.Topic}, domain.Name
	config.Logger = slog.New(slog.DiscardHandler)

	operator := orPanic(admin.Open(ctx, config, domain.Spec))
	defer operator.Close()
	orPanic(operator.Setup(ctx, admin.SetupOptions{Partitions: 1}))
	orPanic(operator.Send(ctx, strings.NewReader(strings.Join(events, "\n")), admin.SendOptions{}))

	engine := orPanic(worker.New(config, domain))
	stopped := make(chan error)
	go func() { stopped <- engine.Run(ctx) }()
	var status admin.Status
	for status.Lag == nil || *status.Lag > 0 || status.Outbox.Records > 0 || status.Waiting > status.Held {
		time.Sleep(20 * time.Millisecond)
		status = orPanic(operator.Status(ctx))
	}
	fmt.Printf("applied %d, duplicate %d, dead %d\n", status.Applied, status.Duplicate, status.Dead)

	db := orPanic(pgx.Connect(ctx, config.DatabaseURL))
	defer db.Close(ctx)
	rows := orPanic(db.Query(ctx, "SELECT id || ' has ' || balance FROM accounts ORDER BY id"))
	fmt.Println(strings.Join(orPanic(pgx.CollectRows(rows, pgx.RowTo[string])), "\n"))
	stop()
	if err := <-stopped; err != nil {
		log.Panic(err)
	}
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
