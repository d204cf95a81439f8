// Package chaos runs real workers through faults, and has package check judge what they leave behind.
//
// Read chaos.go for the course of a run, schedule.go for when faults strike, and faults.go for what they do.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/onceward/internal/chaos/check"
	"example.com/onceward/internal/chaos/script"
)

// Options shape a run.
type Options struct {
	Seed uint64
	// Duration is how long Events and Faults are spread over. A machine that cannot keep up gets longer.
	Duration time.Duration
	Events   int
	Faults   int
	// Workers is the least number of worker processes.
	Workers int
	// Kafka asks for three Apache Kafka brokers in place of the in-process cluster.
	Kafka bool
	// Logs is the directory for the workers' and the operator's logs.
	Logs string
}

// Validate names the first flag that is out of range.
func (o Options) Validate() error {
	switch {
	case o.Duration < 5*time.Second || o.Duration > 24*time.Hour:
		return errors.New("--duration must be from 5s to 24h")
	case o.Events < 1000 || o.Events > 100_000_000:
		return errors.New("--events must be from 1000 to 100000000")
	case o.Faults < 0 || o.Faults > int(10*o.Duration.Seconds()):
		return errors.New("--faults must be from 0 to ten for each second of --duration")
	case o.Workers < 3 || o.Workers > 16:
		return errors.New("--workers must be from 3 to 16")
	}
	return nil
}

// run is the state of one run.
type run struct {
	Options
	*stack
	out      io.Writer
	started  time.Time
	schedule *schedule
	producer *producer
	operator *operator
	fleet    *fleet
	watch    watch
}

// Run does a whole run, with progress lines on out. An error means that there is no verdict.
// The program must call RunWorker when it is started with WorkerArgument.
func Run(ctx context.Context, options Options, out io.Writer) (_ Report, err error) {
	r := &run{Options: options, out: out, schedule: newSchedule(options)}
	if r.stack, err = startStack(ctx, options.Kafka); err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	target := target{DatabaseURL: r.databaseURL, Brokers: r.brokers.Addr(), PartnerURL: r.partner.url()}
	if r.operator, err = newOperator(ctx, target, options.Logs); err != nil {
		return Report{}, err
	}
	defer r.operator.close()
	stream := script.Stream{Seed: options.Seed, Events: int32(options.Events)}
	if r.producer, err = newProducer(target.Brokers, stream); err != nil {
		return Report{}, err
	}
	defer r.producer.client.Close()
	r.fleet = &fleet{target: target, logs: options.Logs}
	defer r.fleet.close()
	for range options.Workers {
		if err := r.fleet.grow(); err != nil {
			return Report{}, err
		}
	}

	report, err := r.play(ctx)
	if err != nil {
		return Report{}, err
	}
	r.fleet.close()
	report.Troubles = append(report.Troubles, r.fleet.troubles...)
	r.say("checking")
	report.Result, err = check.Run{
		DatabaseURL: target.DatabaseURL, Brokers: target.Brokers,
		Events: stream.Events, Records: int(r.producer.confirmed.Load()), Calls: r.partner.calls(),
	}.Check(ctx)
	return report, err
}

// play sends the stream under faults, then waits for the workers to finish.
func (r *run) play(ctx context.Context) (Report, error) {
	r.started = time.Now()
	background, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	defer chores.Wait()
	defer stop()
	chores.Go(func() { every(background, time.Second, r.operator.makeRounds) })
	chores.Go(func() { every(background, 250*time.Millisecond, r.observe) })
	chores.Go(func() { every(background, 10*time.Second, r.sayProgress) })

	report := Report{Options: r.Options}
	// Whatever hangs, the run ends.
	limit := 3*r.Duration + 3*time.Minute
	storm, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the stream and the faults were not through after %s", limit))
	defer cancel()
	tasks, storm := errgroup.WithContext(storm)
	tasks.Go(func() error { return r.producer.send(storm, r.timeLeft) })
	tasks.Go(func() error {
		err := r.schedule.play(storm, r)
		report.FaultTime = time.Since(r.started)
		report.AppliedUnderFaults, report.LongestPause = r.watch.read()
		return err
	})
	if err := tasks.Wait(); err != nil {
		return report, err
	}
	report.Injected, report.Overlapping = r.schedule.injected, r.schedule.overlapping

	r.say("faults have stopped")
	calm := time.Now()
	if err := r.drain(ctx); errors.Is(err, errStuck) {
		report.Troubles = append(report.Troubles, err.Error())
	} else if err != nil {
		return report, err
	}
	report.DrainTime = time.Since(calm)
	report.Replayed, report.Resumed = r.operator.replayed.Load(), r.operator.resumed.Load()
	return report, nil
}

// timeLeft is what the rest of the stream is spread over. It lasts while any fault needs work to strike at.
func (r *run) timeLeft() time.Duration {
	left := r.Duration - time.Since(r.started)
	if unfinished := r.schedule.unfinished.Load(); unfinished > 0 {
		return max(left, time.Duration(unfinished)*r.schedule.interval, 3*time.Second)
	}
	return left
}

func (r *run) say(format string, args ...any) {
	fmt.Fprintf(r.out, "%6s  %s\n", time.Since(r.started).Round(time.Second), fmt.Sprintf(format, args...))
}

func (r *run) sayProgress(context.Context) {
	applied, _ := r.watch.read()
	r.say("%d sent, %d applied, %d faults", r.producer.sent.Load(), applied, int64(r.Faults)-r.schedule.unfinished.Load())
}

// sleep returns the cause if ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func every(ctx context.Context, interval time.Duration, chore func(context.Context)) {
	for sleep(ctx, interval) == nil {
		chore(ctx)
	}
}
