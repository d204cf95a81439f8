package devstack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
)

// PgBouncer is a pooler in transaction mode, with TLS on both sides.
type PgBouncer struct {
	workspace *workspace
	server    *process
	port      int
}

// pgbouncerConfig makes any state that a client leaves on a connection show at once: there are few
// connections, they take turns, and each is wiped after every transaction.
const pgbouncerConfig = `[databases]
* = host=%[1]s port=%[2]d

[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
max_client_conn = 400
server_round_robin = 1
server_reset_query_always = 1
client_tls_sslmode = require
client_tls_cert_file = server.crt
client_tls_key_file = server.key
server_tls_sslmode = verify-ca
server_tls_ca_file = ca.crt
`

// StartPgBouncer starts the machine's pgbouncer in front of a server on which RequireTLS
// was called with the same certificates. passwords holds the roles that may log in.
func StartPgBouncer(ctx context.Context, postgres *Postgres, certificates *Certificates, passwords map[string]string) (*PgBouncer, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian puts it where only root's PATH looks.
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return nil, errors.New("start PgBouncer: install pgbouncer")
		}
	}
	w, err := newWorkspace("pgbouncer", "KILL", postgresAccount())
	if err != nil {
		return nil, fmt.Errorf("start PgBouncer: %w", err)
	}
	b := &PgBouncer{workspace: w}
	if err := b.start(ctx, program, postgres.port, certificates, passwords); err != nil {
		return nil, fmt.Errorf("start PgBouncer: %w", errors.Join(err, b.Close()))
	}
	return b, nil
}

func (b *PgBouncer) start(ctx context.Context, program string, postgresPort int, certificates *Certificates, passwords map[string]string) (err error) {
	if b.port, err = choosePort(0); err != nil {
		return err
	}
	var users strings.Builder
	for role, password := range passwords {
		fmt.Fprintf(&users, "\"%s\" \"%s\"\n", role, strings.ReplaceAll(password, `"`, `""`))
	}
	for name, content := range map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgbouncerConfig, loopback, postgresPort, b.port), "users.txt": users.String(),
		"ca.crt": certificates.Authority, "server.crt": certificates.Server.Certificate, "server.key": certificates.Server.Key,
	} {
		if err := b.workspace.writeFile(name, content); err != nil {
			return err
		}
	}
	if b.server, err = b.workspace.start("pgbouncer.log", program, "pgbouncer.ini"); err != nil {
		return err
	}
	return b.server.await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Addr())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Addr returns the pooler's host:port.
func (b *PgBouncer) Addr() string { return address(b.port) }

// Close stops the pooler and removes its files. It may be repeated.
func (b *PgBouncer) Close() error {
	b.server.kill()
	return b.workspace.remove()
}
