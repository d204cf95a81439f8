package monitoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTimeout is how long a collector that is down may delay the end of the process.
const flushTimeout = 3 * time.Second

// StartTracing sets OpenTelemetry up from the process's OTEL_* variables, and makes it the global provider,
// so that a domain's instrumented clients join in. The provider is nil if tracing is off. stop sends the last spans.
func StartTracing(ctx context.Context, log *slog.Logger) (_ trace.TracerProvider, stop func(), err error) {
	protocol, err := chooseProtocol(os.Getenv)
	if err != nil || protocol == "" {
		return nil, func() {}, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("OpenTelemetry", "error", err) }))
	// The SDK's own lines would quote a header that it cannot parse, and headers hold API keys.
	otel.SetLogger(funcr.New(func(_, line string) { log.Warn("OpenTelemetry", "detail", line) },
		funcr.Options{RenderArgsHook: func([]any) []any { return nil }}))

	var exporter sdktrace.SpanExporter
	if protocol == overGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the OTEL_EXPORTER_OTLP variables: %w", err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "onceward")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service), sdktrace.WithIDGenerator(drawnIDs{}))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	log.Info("sending traces", "protocol", protocol)
	var forEngine trace.TracerProvider = provider
	if sampler := ratioSampler(os.Getenv); sampler != nil {
		forEngine = sparingProvider{provider, sampler}
	}
	return forEngine, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not sent", "error", err)
		}
	}, nil
}

const (
	overHTTP = "http/protobuf"
	overGRPC = "grpc"
)

// chooseProtocol reads the variables that the SDK leaves to its caller. No protocol means that tracing is off.
func chooseProtocol(getenv func(string) string) (string, error) {
	read := func(name string) string { return strings.ToLower(strings.TrimSpace(getenv(name))) }
	exporter := read("OTEL_TRACES_EXPORTER")
	if read("OTEL_SDK_DISABLED") == "true" || exporter == "none" {
		return "", nil
	}
	if exporter != "" && exporter != "otlp" {
		return "", errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	}
	on := exporter == "otlp"
	for _, name := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		if read(name) == "" {
			continue
		}
		// Given anything else, the SDK would send the spans to its default address, or nowhere.
		if parsed, err := url.Parse(read(name)); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			return "", fmt.Errorf("%s must be a URL, such as http://collector:4318", name)
		}
		on = true
	}
	if !on {
		return "", nil
	}
	protocol := cmp.Or(read("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), read("OTEL_EXPORTER_OTLP_PROTOCOL"), overHTTP)
	if protocol != overHTTP && protocol != overGRPC {
		return "", errors.New("OTEL_EXPORTER_OTLP_PROTOCOL and OTEL_EXPORTER_OTLP_TRACES_PROTOCOL must be http/protobuf or grpc")
	}
	return protocol, nil
}
