// Package testenv gives tests a real Postgres and a broker. Each test binary
// starts its own on first use, so packages and tests can run in parallel.
//
// A package that uses it declares:
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
package testenv

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is how long Eventually waits. It only bounds a failing test, so it
// allows for a loaded machine and for broker failovers.
const patience = 90 * time.Second

// binary is what the tests of this binary share.
var binary struct {
	mu       sync.Mutex
	inMain   bool
	cleanups []func() error
}

// Main runs the tests, stops what they shared, and exits.
func Main(m *testing.M) {
	binary.inMain = true
	// These tests mostly wait for servers, so more run at once than there are cores. -parallel still overrides it.
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 6))); err != nil {
		panic(err)
	}
	status := m.Run()

	var err error
	binary.mu.Lock()
	for _, cleanup := range binary.cleanups {
		err = errors.Join(err, cleanup())
	}
	binary.mu.Unlock()
	if err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		status = max(status, 1)
	}
	os.Exit(status)
}

func afterAllTests(cleanup func() error) {
	binary.mu.Lock()
	defer binary.mu.Unlock()
	binary.cleanups = append(binary.cleanups, cleanup)
}

// shared returns something that lasts until Main ends.
func shared[T any](t testing.TB, get func() (T, error)) T {
	t.Helper()
	if !binary.inMain {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testenv.Main(m) }")
	}
	value, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new name, based on the test's, for a topic, group or database.
// It has at most 51 characters, and differs across processes and runs.
func Name(t testing.TB) string {
	name := unsafeInName.ReplaceAllString(strings.ToLower(t.Name()), "-")
	return name[:min(len(name), 40)] + "-" + strings.ToLower(rand.Text()[:10])
}

// Eventually polls until holds returns true, and fails the test if it never
// does. what completes the sentence "waiting until ...".
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s waiting until %s", patience, what)
		}
		time.Sleep(pause)
	}
}
