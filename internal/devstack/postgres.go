package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const (
	superuser           = "postgres"
	maintenanceDatabase = "postgres"
	postgresLog         = "server.log"
)

// PostgresOptions configures StartPostgres. The zero value gives durable
// commits on a free port.
type PostgresOptions struct {
	// Port is the loopback port; 0 picks a free one.
	Port int
	// NonDurable turns off flushing to disk. Commits then survive Crash, but
	// not the machine's own, and timings say nothing about production.
	NonDurable bool
	// Settings are further postgresql.conf settings, and win over ours.
	Settings map[string]string
}

// Postgres is a real Postgres server with its files in a temporary directory.
// Its methods may be called concurrently.
type Postgres struct {
	workspace *workspace
	bin       string
	port      int
	password  string

	mu     sync.Mutex // guards server, and the data directory while it is replaced
	server *process
}

// StartPostgres creates a server and waits until it takes connections. It uses
// the installation that ONCEWARD_PG_BIN names, else the machine's own, else it
// downloads one into the user's cache directory.
func StartPostgres(ctx context.Context, options PostgresOptions) (*Postgres, error) {
	// A password keeps the machine's other users from becoming superuser.
	return newPostgres(ctx, options.Port, rand.Text(), func(p *Postgres) error {
		return p.initialize(ctx, options)
	})
}

// newPostgres starts a server on the data directory that fill creates.
func newPostgres(ctx context.Context, port int, password string, fill func(*Postgres) error) (_ *Postgres, err error) {
	// SIGQUIT is Postgres's immediate shutdown. Unlike SIGKILL, it also ends
	// the backends and frees the shared memory.
	w, err := newWorkspace("postgres", "QUIT", postgresAccount())
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	p := &Postgres{workspace: w, password: password}
	defer func() {
		if err != nil {
			err = fmt.Errorf("start Postgres: %w", errors.Join(err, p.Close()))
		}
	}()
	if p.bin, err = postgresBin(ctx, w); err != nil {
		return nil, err
	}
	if err := fill(p); err != nil {
		return nil, err
	}
	if p.port, err = choosePort(port); err != nil {
		return nil, err
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Postgres) initialize(ctx context.Context, options PostgresOptions) error {
	if err := p.workspace.writeFile("password", p.password); err != nil {
		return err
	}
	err := p.workspace.run(ctx, p.program("initdb"), "--pgdata", p.dataDir(), "--no-sync",
		"--username", superuser, "--pwfile", p.workspace.path("password"), "--auth", "scram-sha-256",
		"--encoding", "UTF8", "--locale", "C")
	if errors.Is(err, fs.ErrPermission) && p.workspace.account != nil {
		return fmt.Errorf("as root Postgres runs as nobody, who needs access to its installation and to TMPDIR: %w", err)
	}
	if err != nil {
		return err
	}

	settings := map[string]string{"timezone": "UTC"}
	if options.NonDurable {
		settings["fsync"] = "off"
		settings["full_page_writes"] = "off"
	}
	maps.Copy(settings, options.Settings)
	// In the file, not on the command line, so that ALTER SYSTEM still wins
	// and replicas inherit them.
	configPath := filepath.Join(p.dataDir(), "postgresql.conf")
	config, err := os.ReadFile(configPath)
	if err != nil {
		return err
	}
	escape := strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		config = fmt.Appendf(config, "%s = '%s'\n", name, escape.Replace(settings[name]))
	}
	return os.WriteFile(configPath, config, 0o600)
}

// Addr returns the server's host:port.
func (p *Postgres) Addr() string { return address(p.port) }

// URL returns the superuser's connection URL for a database. The database
// "postgres" always exists.
func (p *Postgres) URL(database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, p.password),
		Host:     p.Addr(),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// CreateDatabase creates an empty database and returns its URL.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) (string, error) {
	if err := p.exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()); err != nil {
		return "", fmt.Errorf("create database %q: %w", name, err)
	}
	return p.URL(name), nil
}

// DropDatabase drops a database, cutting off whoever is connected to it.
func (p *Postgres) DropDatabase(ctx context.Context, name string) error {
	if err := p.exec(ctx, "DROP DATABASE "+pgx.Identifier{name}.Sanitize()+" WITH (FORCE)"); err != nil {
		return fmt.Errorf("drop database %q: %w", name, err)
	}
	return nil
}

// LogPath returns the file that holds the server's log until Close.
func (p *Postgres) LogPath() string { return p.workspace.path(postgresLog) }

// Start starts a stopped server on the same port and waits for its recovery.
func (p *Postgres) Start(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.startLocked(ctx)
}

func (p *Postgres) startLocked(ctx context.Context) error {
	if p.server.running() {
		return errors.New("the server is already running")
	}
	server, err := p.workspace.start(postgresLog, p.program("postgres"), "-D", p.dataDir(),
		"-h", loopback, "-p", strconv.Itoa(p.port), "-c", "unix_socket_directories=")
	if err != nil {
		return err
	}
	p.server = server
	err = server.await(ctx, func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") })
	if err != nil {
		server.kill()
	}
	return err
}

// Stop shuts down cleanly, rolling back open transactions. If ctx ends first,
// the server is crashed. Stopping a stopped server does nothing.
func (p *Postgres) Stop(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.server.running() {
		return nil
	}
	if err := p.server.cmd.Process.Signal(syscall.SIGINT); err != nil {
		return fmt.Errorf("stop Postgres: %w", err)
	}
	return p.server.wait(ctx)
}

// Crash stops the server at once, with no checkpoint: Start has to recover.
func (p *Postgres) Crash() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server.kill()
}

// Close stops the server and removes its files and backups. It may be repeated.
func (p *Postgres) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server.kill()
	return p.workspace.remove()
}

func (p *Postgres) dataDir() string { return p.workspace.path("data") }

func (p *Postgres) program(name string) string { return filepath.Join(p.bin, name) }

// connected calls use with a connection of its own to the maintenance database.
func (p *Postgres) connected(ctx context.Context, use func(*pgx.Conn) error) error {
	// These must work while a test has made the server read-only for others.
	conn, err := pgx.Connect(ctx, p.URL(maintenanceDatabase)+"&target_session_attrs=any&default_transaction_read_only=off")
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close(ctx))
}

func (p *Postgres) exec(ctx context.Context, statement string) error {
	return p.connected(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement)
		return err
	})
}
