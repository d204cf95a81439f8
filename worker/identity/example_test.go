package identity_test

import (
	"context"
	"errors"
	"fmt"

	"example.com/onceward/worker"
	"example.com/onceward/worker/identity"
)

func ExampleJSON() {
	type topUp struct {
		Amount int64 `json:"amount"`
	}
	decode := identity.JSON(identity.Field("event_id"), func(e *worker.Event[topUp]) error {
		if e.Payload.Amount <= 0 {
			return errors.New("amount must be above zero")
		}
		return nil
	})
	for _, value := range []string{`{"event_id":"e1","amount":5}`, `{"event_id":"e2"}`, `{"amount":5,"amount":500}`} {
		e, err := decode(context.Background(), &worker.Record{Value: []byte(value)})
		fmt.Printf("%q %d %v\n", e.ID, e.Payload.Amount, err)
	}
	// Output:
	// "e1" 5 <nil>
	// "e2" 0 amount must be above zero
	// "" 0 field "amount" appears twice
}

func ExampleCloudEvents() {
	envelope, err := identity.CloudEvents()(&worker.Record{
		Value: []byte(`{"specversion":"1.0","source":"/shop","id":"17","type":"order.paid","data":{"amount":5}}`),
	})
	fmt.Printf("%q %s %s %v\n", envelope.ID, envelope.Type, envelope.Data, err)
	// Output: "/shop 17" order.paid {"amount":5} <nil>
}
