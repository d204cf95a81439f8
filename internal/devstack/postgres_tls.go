package devstack

import (
	"context"
	"errors"
)

// RequireTLS restarts the server so that every role but the superuser needs TLS.
func (p *Postgres) RequireTLS(ctx context.Context, certificates *Certificates) error {
	err := errors.Join(
		p.workspace.writeFile("data/server.crt", certificates.Server.Certificate),
		p.workspace.writeFile("data/server.key", certificates.Server.Key),
		p.workspace.writeFile("data/pg_hba.conf",
			"host all,replication "+superuser+" 127.0.0.1/32 scram-sha-256\nhostssl all all 127.0.0.1/32 scram-sha-256\n"),
		p.exec(ctx, "ALTER SYSTEM SET ssl = on"),
		p.Stop(ctx),
	)
	if err != nil {
		return err
	}
	return p.Start(ctx)
}
