package testenv

import (
	"context"
	"os"
	"sync"
	"testing"

	"example.com/onceward/internal/devstack"
)

var sharedPostgres = sync.OnceValues(func() (*devstack.Postgres, error) {
	postgres, err := devstack.StartPostgres(context.Background(), devstack.PostgresOptions{
		NonDurable: true,
		Settings:   map[string]string{"max_connections": "400"},
	})
	if err == nil {
		afterAllTests(postgres.Close)
	}
	return postgres, err
})

var sharedBroker = sync.OnceValues(func() (*devstack.Broker, error) {
	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	if err == nil {
		afterAllTests(func() error {
			broker.Close()
			return nil
		})
	}
	return broker, err
})

// Database returns the URL of a new, empty database on the shared Postgres.
// It is dropped when the test ends.
func Database(t testing.TB) string {
	t.Helper()
	postgres, name := shared(t, sharedPostgres), Name(t)
	// Not t.Context, which ends before cleanups run.
	ctx := context.Background()
	url, err := postgres.CreateDatabase(ctx, name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := postgres.DropDatabase(ctx, name); err != nil {
			t.Error(err)
		}
	})
	return url
}

// Brokers returns the value for bootstrap.servers: ONCEWARD_TEST_BROKERS if it
// is set, else the shared in-process broker. Other tests use the same brokers,
// so take topic and group names from Name.
func Brokers(t testing.TB) string {
	t.Helper()
	if brokers := os.Getenv("ONCEWARD_TEST_BROKERS"); brokers != "" {
		return brokers
	}
	return shared(t, sharedBroker).Addr()
}

// OwnPostgres starts a server that this test alone uses, and so may break.
func OwnPostgres(t testing.TB) *devstack.Postgres {
	t.Helper()
	postgres, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{NonDurable: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := postgres.Close(); err != nil {
			t.Error(err)
		}
	})
	return postgres
}

// OwnBroker starts an in-process broker that this test alone uses, and so may
// break.
func OwnBroker(t testing.TB) *devstack.Broker {
	t.Helper()
	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return broker
}
