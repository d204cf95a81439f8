// Command kafka runs a throwaway Apache Kafka on loopback, until Ctrl-C or for
// the length of one command.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"example.com/onceward/internal/devstack"
)

const usage = `Usage:
  go run ./cmd/kafka [flags]                 run Apache Kafka until Ctrl-C
  go run ./cmd/kafka [flags] -- COMMAND...   run COMMAND with ONCEWARD_BROKERS and
                                             ONCEWARD_TEST_BROKERS set, then stop Kafka

It needs Java 17 or later, and Maven to fetch Kafka's jars the first time.

Flags:
`

const (
	exitFailed = 1
	exitUsage  = 2
	// exitSignalled plus the signal's number is how shells report a killed command.
	exitSignalled = 128

	standardPort = 9092
	// commandGrace is how long an interrupted command has before it is killed.
	commandGrace = 30 * time.Second
)

func main() {
	var options devstack.KafkaOptions
	flag.IntVar(&options.Port, "port", 0, "first broker's port (default 9092, or a free one with a COMMAND)")
	flag.IntVar(&options.Brokers, "brokers", 1, "number of brokers; from 3 up, topics have three replicas")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if options.Port == 0 && flag.NArg() == 0 {
		options.Port = standardPort
	}

	status, err := run(options, flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
	}
	os.Exit(status)
}

func run(options devstack.KafkaOptions, command []string) (status int, err error) {
	if err := checkUsage(options, command); err != nil {
		return exitUsage, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Fprintln(os.Stderr, "Starting Apache Kafka; the first run downloads it.")
	kafka, err := devstack.StartKafka(ctx, options)
	if err != nil {
		return exitFailed, err
	}
	defer func() {
		if err = errors.Join(err, kafka.Close()); err != nil {
			status = max(status, exitFailed)
		}
	}()

	if len(command) > 0 {
		fmt.Fprintln(os.Stderr, "Kafka is ready on", kafka.Addr())
		return runCommand(ctx, command, kafka.Addr())
	}
	fmt.Fprintln(os.Stderr, "Kafka is ready. Ctrl-C stops it and deletes its data.")
	fmt.Printf("export ONCEWARD_BROKERS=%[1]s ONCEWARD_TEST_BROKERS=%[1]s\n", kafka.Addr())
	<-ctx.Done()
	return 0, nil
}

func checkUsage(options devstack.KafkaOptions, command []string) error {
	switch {
	case options.Brokers < 1 || options.Brokers > 9:
		return fmt.Errorf("--brokers must be from 1 to 9, not %d", options.Brokers)
	case options.Port < 0 || options.Port > 65535:
		return fmt.Errorf("--port must be from 1 to 65535, not %d", options.Port)
	case len(command) > 0:
		_, err := exec.LookPath(command[0])
		return err
	}
	return nil
}

// runCommand returns the command's exit status.
func runCommand(ctx context.Context, command []string, brokers string) (int, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "ONCEWARD_BROKERS="+brokers, "ONCEWARD_TEST_BROKERS="+brokers)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = commandGrace
	if err := cmd.Run(); cmd.ProcessState == nil {
		return exitFailed, err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitSignalled + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
