package console_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func (s site) overviewSays(text string) bool { return strings.Contains(s.get(s.Token, "/").body, text) }

func TestTheOverviewSaysWhenNoWorkerRuns(t *testing.T) {
	t.Parallel()
	const notice = "No worker is running"
	s := serve(rig.New(t, ledger()))
	s.Eventually("the notice shows", func() bool { return s.overviewSays(notice) })
	s.Start()
	s.Eventually("the notice goes", func() bool { return !strings.Contains(s.get(s.Token, "/").is(http.StatusOK).body, notice) })
}

func TestTheOverviewDoesWithoutKafka(t *testing.T) {
	t.Parallel()
	broker := testenv.OwnBroker(t)
	s := serve(rig.New(t, ledger(), rig.With(func(c *worker.Config) { c.Kafka.Brokers = broker.Addr() })))
	_, err := s.Admin.Pause(t.Context(), "moving the cluster")
	s.Must(err)

	var silent atomic.Bool
	silent.Store(true)
	defer silent.Store(false)
	broker.Cluster().Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		return nil, nil, silent.Load()
	})
	s.get(s.Token, "/").is(http.StatusOK, "Kafka did not answer", "moving the cluster").lacks("No worker is running")
}

func TestPagesComeBackWithPostgres(t *testing.T) {
	t.Parallel()
	postgres := testenv.OwnPostgres(t)
	s := serve(rig.New(t, ledger(), func(r *rig.Rig) {
		var err error
		r.Config.DatabaseURL, err = postgres.CreateDatabase(t.Context(), "books")
		r.Must(err)
	}))
	postgres.Crash()
	s.get(s.Token, "/").is(http.StatusInternalServerError, "The request failed").lacks("No dead letters")
	s.Must(postgres.Start(t.Context()))
	s.Eventually("the overview is back", func() bool { return s.overviewSays("No dead letters") })
}
