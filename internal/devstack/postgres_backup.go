package devstack

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
)

// Backup is a base backup of a whole server. It lasts until that server's Close.
type Backup struct{ dir string }

// Backup takes a base backup of the running server.
func (p *Postgres) Backup(ctx context.Context) (Backup, error) {
	backup := Backup{dir: p.workspace.path("backup-" + rand.Text())}
	if err := p.copyInto(ctx, p.workspace, backup.dir); err != nil {
		return Backup{}, fmt.Errorf("back up Postgres: %w", err)
	}
	return backup, nil
}

// Restore crashes the server, throws its data away and starts it from backup
// at the same address. A backup can be restored any number of times.
func (p *Postgres) Restore(ctx context.Context, backup Backup) error {
	if _, err := os.Stat(backup.dir); err != nil {
		return fmt.Errorf("restore Postgres: no such backup: %w", err)
	}
	err := p.replaceData(ctx, func() error {
		return p.workspace.run(ctx, "cp", "-Rp", backup.dir, p.dataDir())
	})
	if err != nil {
		return fmt.Errorf("restore Postgres: %w", err)
	}
	return nil
}

// copyInto runs pg_basebackup against p, into a directory of workspace w.
func (p *Postgres) copyInto(ctx context.Context, w *workspace, dir string) error {
	// The password goes in a file because other users can read command lines.
	passFile := "pgpass-" + rand.Text()
	if err := w.writeFile(passFile, "*:*:*:*:"+p.password); err != nil {
		return err
	}
	source := fmt.Sprintf("host=%s port=%d user=%s passfile=%s", loopback, p.port, superuser, passFile)
	return w.run(ctx, p.program("pg_basebackup"),
		"--dbname", source, "--pgdata", dir, "--checkpoint", "fast", "--no-sync", "--no-manifest", "--no-password")
}

// replaceData crashes the server and starts it on the data that fill provides.
func (p *Postgres) replaceData(ctx context.Context, fill func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server.kill()
	if err := os.RemoveAll(p.dataDir()); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return p.startLocked(ctx)
}
