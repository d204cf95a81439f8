package accounts

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"example.com/onceward/internal/chaos/script"
	"example.com/onceward/worker"
)

// bank answers an event with the number of a receipt.
type bank = worker.Partner[script.Event, int64]

func newBank(url string) *bank {
	const concurrency = 32
	// A transport of its own, which takes no proxy from the environment.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}
	return &bank{
		Name:   "bank",
		Limits: worker.CallLimits{Concurrency: concurrency},
		Needs:  func(e *worker.Event[script.Event]) bool { return e.Payload.Trait == script.Paying },
		Call: func(ctx context.Context, call worker.Call, e *worker.Event[script.Event]) (int64, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(e.Record.Value))
			if err != nil {
				return 0, err
			}
			request.Header.Set("Idempotency-Key", call.IdempotencyKey)
			// Otherwise net/http repeats a request that has this header, and the engine never sees the lost reply.
			request.GetBody = nil
			response, err := client.Do(request)
			if err != nil {
				return 0, err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return 0, fmt.Errorf("the bank answered %s", response.Status)
			}
			receipt, err := io.ReadAll(io.LimitReader(response.Body, 32))
			if err != nil {
				return 0, err
			}
			return strconv.ParseInt(string(receipt), 10, 64)
		},
	}
}
