package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// jvmOptions choose the collector with the best throughput, and a heap past which B gets no faster.
var jvmOptions = []string{"-XX:+UseParallelGC", "-Xmx512m"}

// jvm stays up between a peer's trials, and starts the application afresh for each.
type jvm struct {
	pid     int
	orders  io.Writer
	answers *bufio.Scanner
	log     string
}

// spring is the application in bench/spring under one of its profiles.
func spring(name, profile string, properties ...string) contestant {
	c := contestant{name: name, start: func(_ context.Context, t *trial) (running, error) {
		return t.jvms[profile].start(t, append([]string{"spring.profiles.active=" + profile}, properties...))
	}}
	c.prepare = func(ctx context.Context, a *arena) error {
		if a.jvms[profile] != nil {
			return nil
		}
		if err := a.startJVM(ctx, profile); err != nil {
			return err
		}
		for _, w := range warmUps(a.options, profile) {
			if _, err := a.try(ctx, w, spring(name, profile), 2*a.window); err != nil {
				return fmt.Errorf("warming up: %w", err)
			}
		}
		return nil
	}
	return c
}

func (a *arena) startJVM(ctx context.Context, profile string) error {
	project := filepath.Join(a.root, "bench", "spring")
	if len(a.jvms) == 0 {
		if err := runQuietly(exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "package")); err != nil {
			return err
		}
	}
	log, err := os.Create(filepath.Join(a.out, "spring-"+profile+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(alive, "java", append(jvmOptions, "-jar", filepath.Join(project, "target", "peers.jar"))...)
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	a.onClose(func() error {
		kill()
		_ = cmd.Wait() // It fails, since the process was killed.
		return nil
	})
	orders, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	a.jvms[profile] = &jvm{pid: cmd.Process.Pid, orders: orders, answers: bufio.NewScanner(answers), log: log.Name()}
	return nil
}

func (j *jvm) start(t *trial, properties []string) (running, error) {
	database, err := url.Parse(t.databaseURL)
	if err != nil {
		return running{}, err
	}
	password, _ := database.User.Password()
	properties = append(properties,
		"spring.datasource.url=jdbc:postgresql://"+database.Host+database.Path+"?"+database.RawQuery,
		"spring.datasource.username="+database.User.Username(), "spring.datasource.password="+password,
		"spring.kafka.bootstrap-servers="+t.brokers, "spring.kafka.consumer.group-id="+t.group,
		"peer.topic="+t.topic, "peer.dlq-topic="+t.dlqTopic, "peer.partner-url="+t.partnerURL,
		fmt.Sprint("peer.retry-millis=", retryDelay.Milliseconds()), fmt.Sprint("peer.retries=", retries))
	if t.outboxTopic != "" {
		properties = append(properties, "peer.outbox-topic="+t.outboxTopic)
	}
	// Spring would join the values of a repeated property, so the last must be picked here.
	last := map[string]string{}
	for _, property := range append(properties, t.springProperties...) {
		name, _, _ := strings.Cut(property, "=")
		last[name] = "--" + property
	}
	if err := j.order(strings.Join(slices.Collect(maps.Values(last)), "\t")); err != nil {
		return running{}, err
	}

	r := running{pids: []int{j.pid}, stop: func() error { return j.order("") }}
	if r.earlierCPU, _, err = processUsage(r.pids); err != nil {
		return r, err
	}
	// This resets the peak of resident memory.
	return r, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", j.pid), []byte("5"), 0)
}

func (j *jvm) order(line string) error {
	hung := time.AfterFunc(patience, func() { _ = syscall.Kill(j.pid, syscall.SIGKILL) })
	defer hung.Stop()
	if _, err := fmt.Fprintln(j.orders, line); err != nil || !j.answers.Scan() {
		return fmt.Errorf("the JVM has ended or hung; see %s", j.log)
	}
	return nil
}
