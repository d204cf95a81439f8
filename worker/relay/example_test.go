package relay_test

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/store"
	"example.com/onceward/worker/kafkaconf"
	"example.com/onceward/worker/relay"
)

// A service that only produces writes its records in its own transaction, and a relay publishes them.
func ExampleWrite() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	databaseURL, brokers, cleanUp := throwawayServers(ctx, "wallet.events")
	defer cleanUp()

	pool, err := store.Open(ctx, databaseURL, relay.Connections+1, nil)
	check(err)
	defer pool.Close()
	check(store.Migrate(ctx, pool, store.EngineLine))

	check(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// The service's own writes go here, in the same transaction.
		return relay.Write(ctx, tx, relay.Record{
			Topic: "wallet.events", Key: []byte("wallet-7"), Value: []byte(`{"type":"topped_up","amount":500}`),
		})
	}))

	check(relay.New(pool, relay.Config{
		Kafka: kafkaconf.Settings{Brokers: brokers},
		Published: func(topic string, count int) {
			fmt.Println("published", count, "to", topic)
			stop()
		},
	}).Run(ctx))
	// Output: published 1 to wallet.events
}

func throwawayServers(ctx context.Context, topic string) (databaseURL, brokers string, cleanUp func()) {
	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	check(err)
	check(broker.Cluster().CreateTopic(topic, 1, nil))
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{NonDurable: true})
	check(err)
	databaseURL, err = postgres.CreateDatabase(ctx, "wallets")
	check(err)
	return databaseURL, broker.Addr(), func() {
		broker.Close()
		check(postgres.Close())
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
