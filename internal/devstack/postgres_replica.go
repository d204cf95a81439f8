package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"
)

// Replica is an asynchronous streaming replica, read-only until promoted.
// Close it as well as its primary.
type Replica struct {
	*Postgres
	primary *Postgres
}

// StartReplica starts a replica of p on a port of its own.
func (p *Postgres) StartReplica(ctx context.Context) (*Replica, error) {
	// A replication slot would keep WAL without bound once the replica is gone.
	if err := p.reconfigure(ctx, "wal_keep_size", "1GB"); err != nil {
		return nil, fmt.Errorf("start a replica: %w", err)
	}
	server, err := newPostgres(ctx, 0, p.password, func(standby *Postgres) error {
		if err := p.copyInto(ctx, standby.workspace, standby.dataDir()); err != nil {
			return err
		}
		return standby.workspace.writeFile("data/standby.signal", "")
	})
	if err != nil {
		return nil, err
	}
	replica := &Replica{Postgres: server, primary: p}
	if err := replica.CatchUp(ctx); err != nil {
		return nil, errors.Join(err, replica.Close())
	}
	return replica, nil
}

// Lag cuts the replica off: nothing committed from now on reaches it before
// CatchUp. Pausing replay would not do, as promotion replays all WAL received.
func (r *Replica) Lag(ctx context.Context) error {
	if err := r.reconfigure(ctx, "primary_conninfo", ""); err != nil {
		return fmt.Errorf("make the replica lag: %w", err)
	}
	return r.awaitTrue(ctx, "SELECT NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
}

// CatchUp ends any lag and waits until the replica has every commit so far.
// It can bridge 1 GB of WAL.
func (r *Replica) CatchUp(ctx context.Context) error {
	var position string
	err := r.primary.connected(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text").Scan(&position)
	})
	if err != nil {
		return fmt.Errorf("read the primary's position: %w", err)
	}
	if err := r.reconfigure(ctx, "primary_conninfo", r.primary.URL(maintenanceDatabase)); err != nil {
		return fmt.Errorf("connect the replica: %w", err)
	}
	return r.awaitTrue(ctx, "SELECT pg_last_wal_replay_lsn() >= '"+position+"'")
}

// Promote makes the replica writable at its own address. The primary goes on.
func (r *Replica) Promote(ctx context.Context) error {
	if err := r.exec(ctx, "SELECT pg_promote(wait => false)"); err != nil {
		return fmt.Errorf("promote the replica: %w", err)
	}
	return r.awaitTrue(ctx, "SELECT NOT pg_is_in_recovery()")
}

// FailOver crashes the primary and puts the promoted replica at its address,
// as moving a DNS name would. From then on the primary's value controls the
// promoted server, and the replica is closed.
func (r *Replica) FailOver(ctx context.Context) error {
	r.primary.Crash()
	if err := r.Promote(ctx); err != nil {
		return err
	}
	if err := r.Stop(ctx); err != nil {
		return err
	}
	err := r.primary.replaceData(ctx, func() error { return os.Rename(r.dataDir(), r.primary.dataDir()) })
	if err != nil {
		return fmt.Errorf("fail over: %w", err)
	}
	return r.Close()
}

// reconfigure changes a setting of the running server. ALTER SYSTEM takes no
// parameters, so name and value must be this package's own text.
func (p *Postgres) reconfigure(ctx context.Context, name, value string) error {
	if err := p.exec(ctx, fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value)); err != nil {
		return err
	}
	if err := p.exec(ctx, "SELECT pg_reload_conf()"); err != nil {
		return err
	}
	return p.awaitTrue(ctx, fmt.Sprintf("SELECT current_setting('%s') = '%s'", name, value))
}

func (p *Postgres) awaitTrue(ctx context.Context, query string) error {
	p.mu.Lock()
	server := p.server
	p.mu.Unlock()
	return server.await(ctx, func(ctx context.Context) error {
		return p.connected(ctx, func(conn *pgx.Conn) error {
			var holds bool
			if err := conn.QueryRow(ctx, query).Scan(&holds); err != nil || holds {
				return err
			}
			return fmt.Errorf("still false: %s", query)
		})
	})
}
