package devstack_test

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect runs a query on a new connection and compares its one text value.
func expect(t *testing.T, postgres *devstack.Postgres, query, want string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), postgres.URL("postgres"))
	must(t, err)
	defer conn.Close(t.Context())
	var got string
	must(t, conn.QueryRow(t.Context(), query).Scan(&got))
	if got != want {
		t.Fatalf("%s: got %q, want %q", query, got, want)
	}
}

func addNote(t *testing.T, postgres *devstack.Postgres, note string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), postgres.URL("postgres"))
	must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "CREATE TABLE IF NOT EXISTS notes (note text)")
	must(t, err)
	_, err = conn.Exec(t.Context(), "INSERT INTO notes VALUES ($1)", note)
	must(t, err)
}

const allNotes = "SELECT string_agg(note, '' ORDER BY note) FROM notes"

func TestPostgresIsDurablePrivateAndRemovedOnClose(t *testing.T) {
	t.Parallel()
	postgres, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{
		Settings: map[string]string{"cluster_name": `it's a\b`},
	})
	must(t, err)
	defer postgres.Close()
	expect(t, postgres, "SHOW fsync", "on")
	expect(t, postgres, "SHOW synchronous_commit", "on")
	expect(t, postgres, "SHOW listen_addresses", "127.0.0.1")
	expect(t, postgres, "SHOW cluster_name", `it's a\b`)

	stranger, err := url.Parse(postgres.URL("postgres"))
	must(t, err)
	stranger.User = url.UserPassword("postgres", "wrong")
	if _, err := pgx.Connect(t.Context(), stranger.String()); err == nil {
		t.Error("a wrong password was accepted")
	}

	must(t, postgres.Close())
	if _, err := os.Stat(filepath.Dir(postgres.LogPath())); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its directory after Close: %v, want it gone", err)
	}
	if listening(postgres.Addr()) {
		t.Error("it still listens after Close")
	}
}

func TestPostgresKeepsCommitsThroughStopAndCrash(t *testing.T) {
	t.Parallel()
	postgres := testenv.OwnPostgres(t)
	recovered := func() bool {
		log, err := os.ReadFile(postgres.LogPath())
		must(t, err)
		return strings.Contains(string(log), "automatic recovery")
	}

	addNote(t, postgres, "a")
	must(t, postgres.Stop(t.Context()))
	must(t, postgres.Start(t.Context()))
	if recovered() {
		t.Error("Stop was not clean")
	}

	addNote(t, postgres, "b")
	postgres.Crash()
	must(t, postgres.Start(t.Context()))
	if !recovered() {
		t.Error("Crash left nothing to recover")
	}
	expect(t, postgres, allNotes, "ab")
}

func TestRestoreDropsLaterCommits(t *testing.T) {
	t.Parallel()
	postgres := testenv.OwnPostgres(t)
	addNote(t, postgres, "a")
	backup, err := postgres.Backup(t.Context())
	must(t, err)
	for range 2 {
		addNote(t, postgres, "b")
		must(t, postgres.Restore(t.Context(), backup))
		expect(t, postgres, allNotes, "a")
	}
}

func TestFailOverToALaggingReplicaDropsTheLastCommits(t *testing.T) {
	t.Parallel()
	postgres := testenv.OwnPostgres(t)
	addNote(t, postgres, "a")
	kept := "a"
	for _, note := range []string{"b", "c"} { // twice: a promoted server can have a replica too
		replica, err := postgres.StartReplica(t.Context())
		must(t, err)
		t.Cleanup(func() { must(t, replica.Close()) })

		must(t, replica.Lag(t.Context()))
		addNote(t, postgres, note)
		expect(t, replica.Postgres, allNotes, kept)
		must(t, replica.CatchUp(t.Context()))
		kept += note
		expect(t, replica.Postgres, allNotes, kept)

		must(t, replica.Lag(t.Context()))
		addNote(t, postgres, "lost")
		must(t, replica.FailOver(t.Context()))
		expect(t, postgres, allNotes, kept)
	}
}

func TestStartPostgresNamesWhatIsWrong(t *testing.T) {
	expectError := func(options devstack.PostgresOptions, want string) {
		t.Helper()
		if _, err := devstack.StartPostgres(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error naming %s", err, want)
		}
	}
	expectError(devstack.PostgresOptions{Settings: map[string]string{"no_such_setting": "1"}}, "no_such_setting")

	_, taken, _ := strings.Cut(testenv.OwnBroker(t).Addr(), ":")
	port, err := strconv.Atoi(taken)
	must(t, err)
	expectError(devstack.PostgresOptions{Port: port}, "port "+taken)

	t.Setenv(devstack.PostgresBinVariable, t.TempDir())
	expectError(devstack.PostgresOptions{}, devstack.PostgresBinVariable)
}
