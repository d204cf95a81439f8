package main

import (
	"context"
	"fmt"
	"time"
)

// A workload is a stream of events and what to measure on it.
type workload struct {
	name   string
	metric metric
	// prepare runs once, and every trial of the workload shares its course.
	prepare func(ctx context.Context, a *arena, opts options) (course, error)
	measure measure
}

func (w workload) String() string { return w.name }

// course is what a trial runs on.
type course struct {
	stream stream
	// topic already holds the stream. If it is empty, each trial gets an empty topic of its own.
	topic string
}

type measure func(c contestant, ctx context.Context, t *trial) (result, error)

// A contestant keeps the settlement books in a way of its own.
type contestant interface {
	fmt.Stringer
	// drain settles the stream, or a first part of it, as fast as it can. The score is events a second.
	drain(ctx context.Context, t *trial) (result, error)
	// trickle settles the stream an event at a time. The score is the median delay in milliseconds.
	trickle(ctx context.Context, t *trial) (result, error)
}

// result is what one trial measured. Zero stands for a figure that does not apply.
type result struct {
	// events is how much of the stream the books must hold.
	events  int
	score   float64
	p99     time.Duration
	peakRSS int64
	cpu     time.Duration
}

// The first contestant is the one that the others are compared with.
var contestants = []contestant{onceward, bareSQL{connections: 4, sample: 40_000}}

var workloads = []workload{
	{
		name: "backlog", metric: throughput, measure: contestant.drain,
		prepare: func(ctx context.Context, a *arena, opts options) (course, error) {
			return a.preload(ctx, generate(opts.seed, opts.events))
		},
	},
	{
		name: "idle", metric: latency, measure: contestant.trickle,
		prepare: func(_ context.Context, _ *arena, opts options) (course, error) {
			return course{stream: generate(opts.seed, trickleWarmUp+min(opts.events, 200))}, nil
		},
	},
}

const (
	trickleWarmUp = 20
	tricklePause  = 20 * time.Millisecond
)

// timeEach times settle on each event, with a pause between in which the contestant falls idle.
func timeEach(s stream, settle func(n int, e event) error) (result, error) {
	var delays []time.Duration
	for n := range s.len() {
		e := s.event(n)
		time.Sleep(tricklePause)
		started := time.Now()
		if err := settle(n, e); err != nil {
			return result{}, err
		}
		if n >= trickleWarmUp {
			delays = append(delays, time.Since(started))
		}
	}
	return result{events: s.len(), score: milliseconds(quantile(delays, 0.5)), p99: quantile(delays, 0.99)}, nil
}
