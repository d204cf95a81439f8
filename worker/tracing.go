package worker

import (
	"context"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"
)

// Each try at an event is a span under its record's traceparent. The inbox keeps the record's headers,
// so a retry, or a replay days later, joins the same trace. With tracing off the header is still passed on.

var traceHeaders propagation.TraceContext

// recordCarrier reads a record's trace headers.
type recordCarrier struct{ *Record }

func (c recordCarrier) Get(key string) string { return string(c.Header(key)) }
func (recordCarrier) Set(string, string)      {}
func (recordCarrier) Keys() []string          { return traceHeaders.Fields() }

// traced puts the event's span in ctx, or else its producer's.
func (it *item) traced(ctx context.Context) context.Context {
	switch {
	case it.span != nil:
		return trace.ContextWithSpan(ctx, it.span)
	case len(it.record.Headers) == 0:
		return ctx
	}
	return traceHeaders.Extract(ctx, recordCarrier{&it.record})
}

func (it *item) traceID() trace.TraceID {
	return trace.SpanContextFromContext(it.traced(context.Background())).TraceID()
}

// withTraceHeaders continues the event's trace in a record that it emits, unless that has a trace of its own.
func (it *item) withTraceHeaders(headers []Header) []Header {
	ctx := it.traced(context.Background())
	if !trace.SpanContextFromContext(ctx).IsValid() || slices.ContainsFunc(headers, func(h Header) bool { return h.Key == "traceparent" }) {
		return headers
	}
	carrier := propagation.MapCarrier{}
	traceHeaders.Inject(ctx, carrier)
	for _, key := range traceHeaders.Fields() {
		if value, set := carrier[key]; set {
			headers = append(headers, Header{Key: key, Value: []byte(value)})
		}
	}
	return headers
}

// startSpans opens a span for each sampled event. If there is any, the context that it returns holds one
// more for the transaction, under the first of them and linked to the rest.
func (t *turn) startSpans(ctx context.Context) context.Context {
	tracer := t.engine.tracer
	if tracer == nil || t.dry {
		return ctx
	}
	asConsumer := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer)}
	var links []trace.Link
	for _, share := range t.shares {
		name := "process " + share.part.name.Topic
		for _, it := range share.items {
			if it.positionOnly {
				continue
			}
			if _, span := tracer.Start(it.traced(ctx), name, asConsumer...); span.IsRecording() {
				span.SetAttributes(t.engine.spanAttributes(it)...)
				span.SetAttributes(semconv.MessagingOperationName("process"), semconv.MessagingOperationTypeProcess)
				it.span, t.sampled = span, append(t.sampled, it)
				links = append(links, trace.Link{SpanContext: span.SpanContext()})
			}
		}
	}
	if len(links) == 0 {
		return ctx
	}
	ctx, t.span = tracer.Start(t.sampled[0].traced(ctx), "transaction", trace.WithLinks(links[1:]...),
		trace.WithAttributes(semconv.DBSystemNamePostgreSQL, semconv.MessagingBatchMessageCount(len(t.items))))
	return ctx
}

var outcomeNames = map[outcome]string{
	outcomeApplied: "applied", outcomeDuplicate: "duplicate", outcomeConflict: "dead", outcomeNone: "read before",
	outcomeIgnored: "ignored", outcomeHeld: "held", outcomePostponed: "postponed", outcomeCalling: "calling", outcomeFailed: "retrying",
}

// endSpans closes them with the transaction's result. An error's text may quote the payload, so it is left out.
func (t *turn) endSpans(err error) {
	if t.span == nil {
		return
	}
	if err != nil {
		markFailed(t.span, typeOf(err))
	}
	t.span.End()
	for _, it := range t.sampled {
		name := "rolled back"
		if err == nil {
			if name = outcomeNames[it.outcome]; it.fate.dead {
				name = "dead"
			}
			if it.outcome == outcomeFailed || it.outcome == outcomeConflict {
				markFailed(it.span, it.fate.failure.errorType)
			}
		}
		it.span.SetAttributes(attribute.String("onceward.outcome", name))
		it.span.End()
	}
}

// traceCall makes a partner's call in the event's trace.
func (e *Engine) traceCall(ctx context.Context, it *item, call func(context.Context) error) (err error) {
	ctx = it.traced(ctx)
	if e.tracer == nil {
		return call(ctx)
	}
	ctx, span := e.tracer.Start(ctx, "call "+it.partner, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(e.spanAttributes(it)...))
	defer span.End()
	if err = call(ctx); err != nil {
		markFailed(span, typeOf(err))
	}
	return err
}

func (e *Engine) spanAttributes(it *item) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.MessagingSystemKafka, semconv.MessagingConsumerGroupName(e.config.Group),
		semconv.MessagingDestinationName(it.record.Topic), semconv.MessagingDestinationPartitionID(strconv.Itoa(int(it.record.Partition))),
		semconv.MessagingKafkaOffset(int(it.record.Offset)), semconv.MessagingMessageID(it.shownID()),
		attribute.Int("onceward.failures", it.failuresSoFar()), attribute.Bool("onceward.replayed", it.row != nil && it.row.ReplayedAt != nil),
	}
}

func markFailed(span trace.Span, errorType string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	span.SetStatus(codes.Error, errorType)
}
