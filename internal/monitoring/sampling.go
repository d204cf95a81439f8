package monitoring

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// The SDK spends as long on a span that it drops as the engine does on decoding the event. So under a ratio
// sampler the engine's tracer draws the trace id itself, and only troubles the SDK with an id that will be sampled.

// ratioSampler is the sampler that the SDK makes from the same variables, or nil if that does not go by a ratio.
func ratioSampler(getenv func(string) string) sdktrace.Sampler {
	ratio, err := strconv.ParseFloat(strings.TrimSpace(getenv("OTEL_TRACES_SAMPLER_ARG")), 64)
	if err != nil || !(ratio >= 0 && ratio <= 1) {
		return nil
	}
	switch strings.ToLower(strings.TrimSpace(getenv("OTEL_TRACES_SAMPLER"))) {
	case "traceidratio":
		return sdktrace.TraceIDRatioBased(ratio)
	case "parentbased_traceidratio":
		return sdktrace.ParentBased(sdktrace.TraceIDRatioBased(ratio))
	}
	return nil
}

type sparingProvider struct {
	trace.TracerProvider
	sampler sdktrace.Sampler
}

func (p sparingProvider) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	return sparingTracer{p.TracerProvider.Tracer(name, options...), p.sampler}
}

type sparingTracer struct {
	trace.Tracer
	sampler sdktrace.Sampler
}

var noSpan = trace.SpanFromContext(context.Background())

func (t sparingTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	id := trace.SpanContextFromContext(ctx).TraceID()
	if !id.IsValid() {
		id = newTraceID()
	}
	if t.sampler.ShouldSample(sdktrace.SamplingParameters{ParentContext: ctx, TraceID: id}).Decision == sdktrace.Drop {
		return ctx, noSpan
	}
	ctx, span := t.Tracer.Start(context.WithValue(ctx, drawnID{}, id), name, options...)
	// A new root further down must not take the same id.
	return context.WithValue(ctx, drawnID{}, nil), span
}

type drawnID struct{}

// drawnIDs gives a root span the id that sparingTracer has drawn for it.
type drawnIDs struct{}

func (g drawnIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	id, drawn := ctx.Value(drawnID{}).(trace.TraceID)
	if !drawn {
		id = newTraceID()
	}
	return id, g.NewSpanID(ctx, id)
}

// NewSpanID sets a bit, as newTraceID does, since an id of zeros is not valid.
func (drawnIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return id
}

func newTraceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return id
}
