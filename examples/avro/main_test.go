package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/workertest"
)

// stubRegistry serves the two requests of Schema Registry's API that the serde makes here.
type stubRegistry struct {
	url        string
	serializer *avrov2.Serializer
	schemas    sync.Map
	lastID     atomic.Int64
	// fault answers in the registry's place, unless it is nil.
	fault atomic.Pointer[http.HandlerFunc]
}

func startRegistry(t *testing.T) *stubRegistry {
	r, routes := &stubRegistry{}, http.NewServeMux()
	routes.HandleFunc("POST /subjects/wallet.topups-value/versions", func(w http.ResponseWriter, request *http.Request) {
		var schema json.RawMessage
		if err := json.NewDecoder(request.Body).Decode(&schema); err != nil {
			t.Error(err)
		}
		id := r.lastID.Add(1)
		r.schemas.Store(fmt.Sprint(id), string(schema))
		fmt.Fprintf(w, `{"id":%d}`, id)
	})
	routes.HandleFunc("GET /schemas/ids/{id}", func(w http.ResponseWriter, request *http.Request) {
		if fault := r.fault.Load(); fault != nil {
			(*fault)(w, request)
		} else if schema, found := r.schemas.Load(request.PathValue("id")); found {
			fmt.Fprint(w, schema)
		} else {
			answer(http.StatusNotFound, `{"error_code":40403,"message":"Schema not found"}`)(w, request)
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	r.url = server.URL

	client, err := schemaregistry.NewClient(schemaregistry.NewConfig(r.url))
	if err != nil {
		t.Fatal(err)
	}
	settings := avrov2.NewSerializerConfig()
	settings.SubjectNameStrategyType = serde.TopicNameStrategyType
	if r.serializer, err = avrov2.NewSerializer(client, serde.ValueSerde, settings); err != nil {
		t.Fatal(err)
	}
	return r
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

func (r *stubRegistry) setting() workertest.Option { return workertest.Setting("registry-url", r.url) }

// produce makes a record as a producer with Confluent's serializer does.
func produce[T any](t *testing.T, r *stubRegistry, key string, event T) worker.Record {
	value, err := r.serializer.Serialize("wallet.topups", &event)
	if err != nil {
		t.Fatal(err)
	}
	return worker.Record{Topic: "wallet.topups", Key: []byte(key), Value: value}
}

// newerTopUp is what a producer sends after it has added a field.
type newerTopUp struct {
	EventID  string `avro:"event_id"`
	WalletID string `avro:"wallet_id"`
	Amount   int64  `avro:"amount"`
	Channel  string `avro:"channel"`
}

const balances = "SELECT wallet_id, balance FROM wallet_balances ORDER BY 1"

func TestCopiesAreKnownAcrossSchemas(t *testing.T) {
	t.Parallel()
	r := startRegistry(t)
	w := workertest.Start(t, newDomain(), r.setting())
	for i, step := range []struct {
		record worker.Record
		want   workertest.State
	}{
		{produce(t, r, "w1", topUp{"e1", "w1", 100}), workertest.Applied},
		{produce(t, r, "w1", newerTopUp{"e1", "w1", 100, "card"}), workertest.Duplicate},
		{produce(t, r, "w1", newerTopUp{"e1", "w1", 999, "card"}), workertest.DeadLetter},
		{produce(t, r, "w1", newerTopUp{"e2", "w1", 20, "cash"}), workertest.Applied},
	} {
		if got := w.HandleRecord(step.record); got.State != step.want {
			t.Errorf("record %d: got %+v, want %s", i, got, step.want)
		}
	}
	w.ExpectRows(balances, "w1 120")
}

func TestRegistryThatIsDownIsNotPoison(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]http.HandlerFunc{
		"no connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"proxy's page":  answer(http.StatusBadGateway, "<html>Bad Gateway</html>"),
		"wrong key":     answer(http.StatusUnauthorized, `{"error_code":401,"message":"Unauthorized"}`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRegistry(t)
			w := workertest.Start(t, newDomain(), r.setting())
			r.fault.Store(&fault)
			first, second := w.HandleRecord(produce(t, r, "w1", topUp{"e1", "w1", 100})), w.HandleRecord(produce(t, r, "w1", topUp{"e2", "w1", 20}))
			if first.State != workertest.Retrying || second.State != workertest.Held {
				t.Fatalf("got %+v and %+v", first, second)
			}
			w.ExpectRows("SELECT sum(attempts) FROM onceward_inbox", "0")

			r.fault.Store(nil)
			testenv.Eventually(t, "both are applied", func() bool {
				var applied int
				err := w.DB.QueryRow(t.Context(), "SELECT count(processed_at) FROM processed_events").Scan(&applied)
				return err == nil && applied == 2
			})
			w.ExpectRows(balances, "w1 120")
		})
	}
}

func TestUnknownSchemaIsRetriedAndThenDead(t *testing.T) {
	t.Parallel()
	w := workertest.Start(t, newDomain(), startRegistry(t).setting(),
		workertest.Configure(func(c *worker.Config) { c.Retry.Schedule = []time.Duration{time.Millisecond} }))
	w.HandleRecord(worker.Record{Value: []byte{0, 0, 0, 0, 77, 2}})
	testenv.Eventually(t, "it is dead after its retry", func() bool {
		var dead bool
		err := w.DB.QueryRow(t.Context(), "SELECT state = 'dead' AND error_class = 'transient' FROM onceward_inbox").Scan(&dead)
		return err == nil && dead
	})
}

func TestBadValuesAreDeadAtOnce(t *testing.T) {
	t.Parallel()
	r := startRegistry(t)
	w := workertest.Start(t, newDomain(), r.setting())
	values := [][]byte{nil, []byte(`{"event_id":"e1"}`), {1, 2, 3, 4, 5, 6}}
	whole := produce(t, r, "w1", newerTopUp{"e1", "w1", 100_000, "pos"}).Value
	for length := range whole {
		values = append(values, whole[:length])
	}
	for _, value := range values {
		if got := w.HandleRecord(worker.Record{Value: value}); got.State != workertest.DeadLetter || got.Class != worker.ClassPermanent {
			t.Errorf("%q: got %+v", value, got)
		}
	}
}

func TestDefaultBinaryLinksNoSerde(t *testing.T) {
	t.Parallel()
	// A fork's own domain may well use it, so this looks at everything but the domain.
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "example.com/onceward/internal/cli").Output()
	if text := string(packages); err != nil || !strings.Contains(text, "confluent-kafka-go") || strings.Contains(text, "schemaregistry") {
		t.Errorf("%v\n%s", err, packages)
	}
}
