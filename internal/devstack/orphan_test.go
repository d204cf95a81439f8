package devstack_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testenv"
)

// parentVariable makes this test binary start the named server, print its
// address and log, and wait to be killed.
const parentVariable = "DEVSTACK_TEST_PARENT_OF"

func TestMain(m *testing.M) {
	server := os.Getenv(parentVariable)
	if server == "" {
		testenv.Main(m)
		return
	}
	if err := beParent(server); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func beParent(server string) error {
	var stop io.Closer
	if server == "kafka" {
		kafka, err := devstack.StartKafka(context.Background(), devstack.KafkaOptions{})
		if err != nil {
			return err
		}
		stop = kafka
		fmt.Println(kafka.Addr(), kafka.LogPath(0))
	} else {
		postgres, err := devstack.StartPostgres(context.Background(), devstack.PostgresOptions{NonDurable: true})
		if err != nil {
			return err
		}
		stop = postgres
		fmt.Println(postgres.Addr(), postgres.LogPath())
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, stop.Close())
}

func TestPostgresDiesWithItsParent(t *testing.T) {
	t.Parallel()
	checkDiesWithItsParent(t, "postgres")
}

func checkDiesWithItsParent(t *testing.T, server string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	parent := exec.CommandContext(t.Context(), self)
	parent.Env = append(os.Environ(), parentVariable+"="+server)
	parent.Stderr = os.Stderr
	_, err = parent.StdinPipe() // stays open, so the parent waits
	must(t, err)
	output, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	addr, logPath, _ := strings.Cut(strings.TrimSpace(line), " ")
	if _, err := os.Stat(logPath); err != nil || !listening(addr) {
		t.Fatalf("%s is not up at %s (its log: %v)", server, addr, err)
	}

	must(t, parent.Process.Kill())
	_ = parent.Wait() // reports the kill
	testenv.Eventually(t, "the server stops", func() bool { return !listening(addr) })
	testenv.Eventually(t, "its files are removed", func() bool {
		_, err := os.Stat(filepath.Dir(logPath))
		return errors.Is(err, fs.ErrNotExist)
	})
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}
