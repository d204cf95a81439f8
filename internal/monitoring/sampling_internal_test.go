package monitoring

import (
	"os"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

func TestSparingTracerSamplesAsTheSDKDoes(t *testing.T) {
	for _, name := range []string{"traceidratio", " ParentBased_TraceIdRatio"} {
		t.Setenv("OTEL_TRACES_SAMPLER", name)
		t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
		sdk := sdktrace.NewTracerProvider(sdktrace.WithIDGenerator(drawnIDs{}))
		plain, sparing := sdk.Tracer("test"), sparingProvider{sdk, ratioSampler(os.Getenv)}.Tracer("test")
		const roots = 4000
		sampled := 0
		for i := range roots {
			if ctx, span := sparing.Start(t.Context(), "root"); span.IsRecording() {
				sampled++
				if _, other := plain.Start(ctx, "root", trace.WithNewRoot()); other.SpanContext().TraceID() == span.SpanContext().TraceID() {
					t.Fatal("two roots have one trace id")
				}
			}
			id, parentID := drawnIDs{}.NewIDs(t.Context())
			parent := trace.ContextWithRemoteSpanContext(t.Context(),
				trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: parentID, TraceFlags: trace.TraceFlags(0).WithSampled(i%2 == 0)}))
			_, want := plain.Start(parent, "child")
			if _, got := sparing.Start(parent, "child"); got.IsRecording() != want.IsRecording() {
				t.Fatalf("%s: a child of %s is recorded: %t, and by the SDK alone: %t", name, id, got.IsRecording(), want.IsRecording())
			}
		}
		// Sampling twice would leave a quarter. These bounds are twelve standard deviations out.
		if sampled < roots*4/10 || sampled > roots*6/10 {
			t.Errorf("%s sampled %d of %d roots", name, sampled, roots)
		}
	}
}
