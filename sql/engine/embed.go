// Package enginesql holds the engine's migrations.
package enginesql

import "embed"

// Migrations are the engine's own line of migrations, apart from any domain's.
//
//go:embed *.sql
var Migrations embed.FS
