// Command avro is the whole onceward command line on a domain whose events are Avro, with their schemas
// in Schema Registry. cmd/onceward links none of it. See docs/handlers.md.
package main

import (
	"context"
	"embed"
	"errors"
	"net/url"
	"sync"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"

	"example.com/onceward/examples/avro/registry"
	"example.com/onceward/internal/cli"
	"example.com/onceward/worker"
	"example.com/onceward/worker/identity"
)

//go:embed *.sql
var migrations embed.FS

// topUp lists the fields that the handler reads. A writer's schema may have more.
type topUp struct {
	EventID  string `avro:"event_id" json:"-"`
	WalletID string `avro:"wallet_id" json:"wallet_id"`
	Amount   int64  `avro:"amount" json:"amount"`
}

func main() { cli.Main(newDomain()) }

func newDomain() worker.Domain[topUp] {
	registryURL := "http://localhost:8081"
	// Made on first use, when the settings have been read.
	reader := sync.OnceValues(func() (*registry.Reader, error) {
		if u, err := url.Parse(registryURL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, errors.New("ONCEWARD_REGISTRY_URL: want an http or https URL")
		}
		return registry.NewReader(*schemaregistry.NewConfig(registryURL))
	})
	return worker.Domain[topUp]{
		Spec: worker.Spec{
			Name: "topups", Topic: "wallet.topups", Migrations: migrations,
			Settings: []worker.Setting{{Name: "registry-url", Help: "`URL` of the schema registry", Value: &registryURL}},
			Prepare: func(worker.Config) (worker.OwnTopics, error) {
				_, err := reader()
				return worker.OwnTopics{}, err
			},
		},
		Decode: func(_ context.Context, record *worker.Record) (worker.Event[topUp], error) {
			r, err := reader()
			if err != nil {
				return worker.Event[topUp]{}, err
			}
			return decode(r, record)
		},
		Apply: worker.Each(apply),
	}
}

func decode(reader *registry.Reader, record *worker.Record) (e worker.Event[topUp], err error) {
	if err := registry.Read(reader, record, &e.Payload); err != nil {
		return e, err
	}
	e.ID, e.Type, e.AggregateID, e.Amount = e.Payload.EventID, "wallet.topped_up", e.Payload.WalletID, e.Payload.Amount
	if e.Payload.WalletID == "" || e.Payload.Amount <= 0 {
		return e, errors.New("want a wallet_id and an amount above zero")
	}
	// Not the bytes: a copy that is sent under a newer schema is the same event.
	e.Content, err = identity.Content(e.Payload)
	return e, err
}

func apply(ctx context.Context, tx *worker.Tx, e *worker.Event[topUp]) error {
	_, err := tx.Exec(ctx, `INSERT INTO wallet_balances AS w VALUES ($1, $2)
		ON CONFLICT (wallet_id) DO UPDATE SET balance = w.balance + excluded.balance`, e.Payload.WalletID, e.Payload.Amount)
	return err
}
