package monitoring_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type event = testdomain.Event

// bank is the partner of events of type "call".
type bank struct {
	down atomic.Bool
	// span is the one in the context of the last call.
	span atomic.Pointer[trace.SpanContext]
}

func (b *bank) domain(emits ...string) worker.Domain[event] {
	domain := testdomain.New(testdomain.Runs, emits...)
	domain.Partners = []worker.AnyPartner[event]{&worker.Partner[event, bool]{
		Name:  "bank",
		Needs: func(e *worker.Event[event]) bool { return e.Type == "call" },
		Call: func(ctx context.Context, _ worker.Call, _ *worker.Event[event]) (bool, error) {
			b.span.Store(new(trace.SpanContextFromContext(ctx)))
			if b.down.Load() {
				return false, worker.Unavailable(errors.New("closed"))
			}
			return true, nil
		},
	}}
	return domain
}

// instance is `onceward run` on a rig's group.
type instance struct {
	r       *rig.Rig
	address string
	log     *rig.Log
	stop    func()
}

func start(r *rig.Rig) instance {
	r.T.Helper()
	in, c := instance{r: r, log: &rig.Log{}}, r.Config
	args := []string{
		"run", "--database-url", c.DatabaseURL, "--brokers", c.Kafka.Brokers, "--topics", r.Topic, "--group", c.Group,
		"--retry-topic", c.RetryTopic, "--dlq-topic", c.DLQTopic, "--retry-schedule", "20ms,20ms", "--http-addr", "127.0.0.1:0",
		"--shutdown-timeout", "2s",
	}
	ctx, cancel := context.WithCancel(context.Background())
	exited := make(chan int, 1)
	go func() {
		exited <- cli.Run(ctx, r.Service, args, strings.NewReader(""), in.log, in.log, func(string) string { return "" })
	}()
	in.stop = sync.OnceFunc(func() {
		cancel()
		if status := <-exited; status != 0 || r.T.Failed() {
			r.T.Errorf("run exited with %d:\n%s", status, in.log)
		}
	})
	r.T.Cleanup(in.stop)
	in.address = awaitAddress(r.T, in.log, "addr")
	return in
}

func awaitAddress(t testing.TB, log *rig.Log, key string) string {
	t.Helper()
	pattern := regexp.MustCompile(` ` + key + `=(127\.0\.0\.1:[1-9]\d*)\s`)
	testenv.Eventually(t, "the address is logged", func() bool { return pattern.MatchString(log.String()) })
	return pattern.FindStringSubmatch(log.String())[1]
}

// get waits as long as Prometheus waits for a scrape.
func get(t testing.TB, url string) (status int, body string) {
	t.Helper()
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// series maps a name and its labels to a value. The prefix onceward_ and the quotes are left off,
// and the rig's topic is written T.
type series map[string]float64

func (in instance) scrape() series {
	in.r.T.Helper()
	status, body := get(in.r.T, "http://"+in.address+"/metrics")
	if status != http.StatusOK {
		in.r.T.Fatalf("/metrics: %d %s", status, body)
	}
	found := series{}
	for line := range strings.Lines(strings.NewReplacer(`"`, "", in.r.Topic, "T").Replace(body)) {
		if line, ours := strings.CutPrefix(line, "onceward_"); ours {
			name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			value, err := strconv.ParseFloat(text, 64)
			in.r.Must(err)
			found[name] = value
		}
	}
	return found
}

// await scrapes until the wanted series are there with their values, and returns that scrape.
func (in instance) await(want series) (got series) {
	in.r.T.Helper()
	var wrong []string
	defer func() {
		for _, name := range wrong {
			value, present := got[name]
			in.r.T.Logf("%s: want %v, got %v (present: %v)", name, want[name], value, present)
		}
	}()
	in.r.Eventually("the metrics are as wanted", func() bool {
		got, wrong = in.scrape(), nil
		for name, wanted := range want {
			if value, present := got[name]; !present || value != wanted {
				wrong = append(wrong, name)
			}
		}
		return len(wrong) == 0
	})
	return got
}
