// Package settlementsql holds the settlement domain's migrations.
package settlementsql

import "embed"

// Migrations are the domain's own line of migrations, apart from the engine's.
//
//go:embed *.sql
var Migrations embed.FS
