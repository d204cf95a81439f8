// Worker is onceward on the settlement domain, with the variations that the benchmark's workloads need.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"

	"example.com/onceward/bench/marks"
	"example.com/onceward/domain/settlement"
	"example.com/onceward/internal/cli"
	"example.com/onceward/worker"
)

type (
	movement = settlement.Movement
	event    = worker.Event[movement]
)

func main() {
	domain := settlement.New()
	switch os.Getenv(marks.Handler) {
	case marks.PerEvent:
		domain.Apply = worker.Each(applyOne)
	case marks.FailsOnce:
		domain.Apply = failingOnce(domain.Apply)
	}
	if url := os.Getenv(marks.PartnerURL); url != "" {
		domain.Partners = append(domain.Partners, partner(url))
	}
	if path := os.Getenv(marks.CPUProfile); path != "" {
		if err := profileUntilSignal(path); err != nil {
			log.Fatal(err)
		}
	}
	cli.Main(domain)
}

func failingOnce(handler worker.Handler[movement]) worker.Handler[movement] {
	var failed sync.Map
	return worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[movement]) error {
		for e := range batch.All() {
			if !strings.HasSuffix(e.ID, marks.Flaky) {
				continue
			}
			if _, again := failed.LoadOrStore(e.ID, true); !again {
				e.Reject(errors.New("a passing fault"))
			}
		}
		return handler.Run(ctx, tx, batch)
	})
}

func partner(url string) *worker.Partner[movement, struct{}] {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}
	return &worker.Partner[movement, struct{}]{
		Name:  "bench",
		Needs: func(*event) bool { return true },
		Call: func(ctx context.Context, _ worker.Call, e *event) (answer struct{}, err error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+e.ID, nil)
			if err != nil {
				return answer, err
			}
			response, err := client.Do(request)
			if err != nil {
				return answer, err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return answer, fmt.Errorf("the partner answered %s", response.Status)
			}
			return answer, nil
		},
	}
}

// profileUntilSignal cannot wait for main to return, since cli.Main exits.
func profileUntilSignal(path string) error {
	file, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		<-asked
		pprof.StopCPUProfile()
		if err := errors.Join(file.Close(), os.Rename(file.Name(), path)); err != nil {
			log.Fatal(err)
		}
	}()
	return pprof.StartCPUProfile(file)
}
