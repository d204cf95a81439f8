package monitoring_test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

// These tests set the process's variables, so they do not run in parallel.

const (
	producerTrace = "0af7651916cd43dd8448eb211c80319c"
	producerSpan  = "b7ad6b7169203331"
	traceparent   = "00-" + producerTrace + "-" + producerSpan + "-01"
)

// receiver takes OTLP over gRPC and over HTTP.
type receiver struct {
	collectorpb.UnimplementedTraceServiceServer
	mu      sync.Mutex
	spans   []*tracepb.Span
	service string
	// text is everything received.
	text string
}

func (c *receiver) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += request.String()
	for _, resource := range request.GetResourceSpans() {
		c.service = attribute(resource.GetResource().GetAttributes(), "service.name")
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		http.Error(w, "not OTLP", http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request)
}

func receiveOverHTTP(t *testing.T) *receiver {
	c := &receiver{}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	return c
}

func (c *receiver) named(prefix string) []*tracepb.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.spans), func(span *tracepb.Span) bool { return !strings.HasPrefix(span.GetName(), prefix) })
}

func attribute(attributes []*commonpb.KeyValue, key string) string {
	for _, pair := range attributes {
		if pair.GetKey() == key {
			return pair.GetValue().GetStringValue()
		}
	}
	return ""
}

func traced(e event, header string) *kgo.Record {
	record := rig.Record(0, e)
	record.Headers = []kgo.RecordHeader{{Key: "traceparent", Value: []byte(header)}}
	return record
}

func TestATraceGoesThroughCallRetriesReplayAndOutbox(t *testing.T) {
	c, partner, emitted := receiveOverHTTP(t), new(bank), testenv.Name(t)
	r := rig.New(t, partner.domain(emitted))
	first := start(r)
	r.Produce(traced(event{ID: "e1", Key: "secret-key", Type: "call", Fail: testdomain.Transient, Emit: emitted}, traceparent))
	r.Await(admin.Counts{Dead: 1})
	first.stop()
	// Another process has only Postgres to learn the trace from.
	r.Heal("e1")
	r.ReplayAll()
	second := start(r)
	r.Await(admin.Counts{Applied: 1})
	second.stop()

	var outcomes []string
	var applying string
	for _, span := range c.named("process ") {
		get := func(key string) string { return attribute(span.GetAttributes(), key) }
		if span.GetName() != "process "+r.Topic || hex.EncodeToString(span.GetParentSpanId()) != producerSpan ||
			span.GetKind() != tracepb.Span_SPAN_KIND_CONSUMER || get("messaging.system") != "kafka" || get("messaging.message.id") != "e1" ||
			get("messaging.destination.name") != r.Topic || get("messaging.consumer.group.name") != r.Config.Group {
			t.Errorf("got %v", span)
		}
		if outcome := get("onceward.outcome"); outcome == "applied" {
			outcomes, applying = append(outcomes, outcome), hex.EncodeToString(span.GetSpanId())
		} else if span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
			outcomes = append(outcomes, outcome)
		}
	}
	if got := strings.Join(outcomes, ","); got != "retrying,retrying,dead,applied" {
		t.Errorf("the tries ended as %s", got)
	}
	for _, span := range c.named("") {
		if hex.EncodeToString(span.GetTraceId()) != producerTrace {
			t.Errorf("outside the producer's trace: %v", span)
		}
	}
	if !slices.ContainsFunc(c.named("transaction"), func(span *tracepb.Span) bool { return hex.EncodeToString(span.GetParentSpanId()) == applying }) {
		t.Error("no transaction is under the span that applied the event")
	}
	if calls := c.named("call bank"); len(calls) != 4 || hex.EncodeToString(calls[3].GetSpanId()) != partner.span.Load().SpanID().String() {
		t.Errorf("want four calls, the last of them in the partner's context; got %v", calls)
	}
	if got := rig.Header(r.Read(emitted, 1)[0], "traceparent"); got != "00-"+producerTrace+"-"+applying+"-01" {
		t.Errorf("the emitted record has the traceparent %q", got)
	}
	for _, topic := range []string{r.Topic + ".retry", r.Topic + ".dlq"} {
		if got := rig.Header(r.Read(topic, 1)[0], "traceparent"); got != traceparent {
			t.Errorf("%s has the traceparent %q", topic, got)
		}
	}
	if c.service != "onceward" || strings.Contains(c.text, "secret-key") || strings.Contains(c.text, "told to fail") {
		t.Errorf("want the service onceward, and neither key nor error text: %s", c.text)
	}
	for _, field := range []string{"trace_id=" + producerTrace, "event_id=e1", "topic=" + r.Topic, "partition=0", "offset=0"} {
		if !first.log.Has(field) {
			t.Errorf("the log lacks %s:\n%s", field, first.log)
		}
	}
}

func TestTheSamplerAndGRPCComeFromTheVariables(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c, server := &receiver{}, grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // A failure shows as missing spans.
	t.Cleanup(server.Stop)
	for name, value := range map[string]string{
		"EXPORTER_OTLP_ENDPOINT": "http://" + listener.Addr().String(), "EXPORTER_OTLP_PROTOCOL": "grpc", "SERVICE_NAME": "books",
		"TRACES_SAMPLER": "parentbased_traceidratio", "TRACES_SAMPLER_ARG": "0", "EXPORTER_OTLP_HEADERS": "Bearer hunter2",
	} {
		t.Setenv("OTEL_"+name, value)
	}
	r := rig.New(t, testdomain.New(testdomain.Runs))
	// Text that is not UTF-8 must not cost the export of its neighbours' spans.
	undecodable := traced(event{}, traceparent)
	undecodable.Value = []byte("\xff")
	r.Produce(rig.Record(0, event{ID: "untraced"}), traced(event{ID: "garbled"}, "00-\xff"), traced(event{ID: "sampled"}, traceparent), undecodable)
	in := start(r)
	r.Await(admin.Counts{Applied: 3, Dead: 1})
	in.stop()

	var ids []string
	for _, span := range c.named("process ") {
		ids = append(ids, attribute(span.GetAttributes(), "messaging.message.id"))
	}
	if !slices.Equal(ids, []string{"sampled", ""}) || c.service != "books" {
		t.Errorf("got spans for %q from %q", ids, c.service)
	}
	if !in.log.Has("OpenTelemetry") || in.log.Has("hunter2") {
		t.Errorf("the log should report the malformed header without quoting it:\n%s", in.log)
	}
}

func TestWithTracingOffTheHeaderIsStillPassedOn(t *testing.T) {
	c, emitted := receiveOverHTTP(t), testenv.Name(t)
	t.Setenv("OTEL_SDK_DISABLED", "true")
	r := rig.New(t, testdomain.New(testdomain.Runs, emitted))
	r.Produce(traced(event{ID: "e1", Emit: emitted}, traceparent))
	in := start(r)
	got := rig.Header(r.Read(emitted, 1)[0], "traceparent")
	in.stop()
	if spans := c.named(""); got != traceparent || len(spans) > 0 {
		t.Errorf("got the traceparent %q and the spans %v", got, spans)
	}
}
