package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/onceward/bench/marks"
)

// onceward runs that many instances of the built worker. vary gives the variables that differ from its defaults.
func onceward(name string, instances int, vary func(*trial) []string) contestant {
	return contestant{
		name: name,
		start: func(ctx context.Context, t *trial) (running, error) {
			var env []string
			if vary != nil {
				env = vary(t)
			}
			if instances == 1 {
				return t.startWorker(env, t.profilePath(1))
			}
			return t.startTogether(ctx, instances, env)
		},
		verify: func(ctx context.Context, t *trial) error {
			// It would take minutes to go through a long history, and checkBooks has seen the rest.
			if t.workload.history > 0 {
				return nil
			}
			return t.runOnceward(ctx, "verify")
		},
	}
}

// oncewardEnv leaves the binary on its defaults, whatever the caller's environment sets.
func (t *trial) oncewardEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ONCEWARD_") || strings.HasPrefix(v, "OTEL_") || strings.HasPrefix(v, "BENCH_")
	})
	env = append(env, "ONCEWARD_DATABASE_URL="+t.databaseURL, "ONCEWARD_BROKERS="+t.brokers, "ONCEWARD_TOPICS="+t.topic,
		"ONCEWARD_GROUP="+t.group, "ONCEWARD_HTTP_ADDR=127.0.0.1:0", "ONCEWARD_DLQ_TOPIC="+t.dlqTopic,
		"ONCEWARD_SETTLEMENT_TOPIC="+t.outboxTopic, marks.PartnerURL+"="+t.partnerURL, marks.Handler+"="+t.workload.handler)
	if t.flaky > 0 {
		env = append(env, "ONCEWARD_RETRY_SCHEDULE="+strings.Join(slices.Repeat([]string{retryDelay.String()}, retries), ","))
	}
	return append(env, t.workerEnv...)
}

func (t *trial) runOnceward(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, t.binary, args...)
	cmd.Env = t.oncewardEnv()
	return runQuietly(cmd)
}

func (t *trial) profilePath(instance int) string {
	if !t.profile {
		return ""
	}
	return filepath.Join(t.out, fmt.Sprintf("%s.%s.%d.pprof", t.workload.name, t.contestant.name, instance))
}

func (t *trial) startWorker(env []string, profile string) (running, error) {
	if profile != "" {
		if err := os.RemoveAll(profile); err != nil {
			return running{}, err
		}
	}
	// The worker is stopped in good order even when the trial has failed.
	ctx, terminate := context.WithCancel(context.Background())
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, t.binary, "run")
	cmd.Env = slices.Concat(t.oncewardEnv(), env, []string{marks.CPUProfile + "=" + profile})
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	if err := cmd.Start(); err != nil {
		terminate()
		return running{}, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState tells more: Wait fails whenever the context has ended.
		if ctx.Err() == nil {
			t.fail(errors.New("the worker ended by itself"))
		}
		terminate()
	}()

	return running{pids: []int{cmd.Process.Pid}, stop: func() (err error) {
		if profile != "" && cmd.Process.Signal(syscall.SIGUSR1) == nil {
			err = await(ctx, "the profile", func() (int, bool, error) {
				_, err := os.Stat(profile)
				return 0, err == nil, nil
			})
		}
		terminate()
		<-exited
		if !cmd.ProcessState.Success() {
			err = fmt.Errorf("the worker ended with %s\n%s", cmd.ProcessState, output.Bytes()[max(0, output.Len()-4000):])
		}
		return errors.Join(err, os.WriteFile(filepath.Join(t.out, "worker.log"), output.Bytes(), 0o600))
	}}, nil
}

// startTogether keeps the group paused until each instance has its share of the partitions.
func (t *trial) startTogether(ctx context.Context, instances int, env []string) (all running, err error) {
	if err := t.runOnceward(ctx, "pause", "--yes"); err != nil {
		return all, err
	}
	var stops []func() error
	all.stop = func() error { return runCleanups(stops) }
	for i := range instances {
		one, err := t.startWorker(env, t.profilePath(i+1))
		if err != nil {
			return all, err
		}
		all.pids, stops = append(all.pids, one.pids...), append(stops, one.stop)
	}
	if err := await(ctx, "the instances with a full share", func() (ready int, done bool, err error) {
		err = t.db.QueryRow(ctx, `SELECT count(*) FROM (SELECT FROM onceward_partitions
			WHERE topic = $1 AND owner IS NOT NULL GROUP BY owner HAVING count(*) = $2) shares`, t.topic, t.partitions/instances).Scan(&ready)
		return ready, ready == instances, err
	}); err != nil {
		return all, err
	}
	return all, t.runOnceward(ctx, "resume", "--yes")
}

func withoutMetrics(*trial) []string { return []string{"ONCEWARD_HTTP_ADDR=off"} }

// scraped reads /metrics every second, and fails the trial if that never worked.
func scraped(t *trial) []string {
	free := httptest.NewServer(nil)
	free.Close()
	ctx, stop := context.WithCancel(context.Background())
	var answered atomic.Bool
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if scrape(ctx, free.URL+"/metrics") == nil {
				answered.Store(true)
				time.Sleep(900 * time.Millisecond)
			}
		}
	}()
	t.onClose(func() error {
		stop()
		return unless(answered.Load(), "/metrics never answered")
	})
	return []string{"ONCEWARD_HTTP_ADDR=" + free.Listener.Addr().String()}
}

func scrape(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, unless(response.StatusCode == http.StatusOK, response.Status))
}

func unless(fine bool, fault string) error {
	if fine {
		return nil
	}
	return errors.New(fault)
}

// withTracing samples 1% of the events, and fails the trial if no span reaches the receiver.
func withTracing(t *trial) []string {
	var received atomic.Bool
	url := t.serve(spanReceiver(&received))
	t.onClose(func() error { return unless(received.Load(), "no spans were exported") })
	return append(scraped(t),
		"OTEL_EXPORTER_OTLP_ENDPOINT="+url, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01",
	)
}
