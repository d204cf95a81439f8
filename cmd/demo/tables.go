package main

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
)

// domainTables finds the tables that are not the engine's. The names come quoted, ready for SQL.
func (d *demo) domainTables(ctx context.Context) ([]string, error) {
	rows, _ := d.db.Query(ctx, `
		SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
		  AND c.relname !~ '^onceward_' AND c.relname NOT IN ('processed_events', $1 || '_migrations')
		ORDER BY c.oid`, d.spec.Name)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// injectedFailures is enough for the engine to split its batches down to single events, which it then retries.
const injectedFailures = 40

// fault is an error that Postgres raises for that many writes to the domain's tables.
type fault struct {
	condition, message string
	writes             int
}

var (
	passingFault  = fault{"raise_exception", "a failure injected by the demo", injectedFailures}
	badConstraint = fault{"check_violation", `new row violates check constraint "added_by_last_release"`, math.MaxInt32}
	stuckLock     = fault{"lock_not_available", "canceling statement due to lock timeout", math.MaxInt32}
)

// inject makes the next writes fail without the domain's help. A sequence counts them,
// since it alone survives their rollbacks.
func (d *demo) inject(ctx context.Context, f fault) error {
	script := fmt.Sprintf(`
		CREATE SEQUENCE demo_writes;
		CREATE FUNCTION demo_fail() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
			IF nextval('demo_writes') <= %d THEN RAISE %s USING MESSAGE = '%s'; END IF;
			RETURN NULL;
		END $$;`, f.writes, f.condition, f.message)
	for _, table := range d.tables {
		script += "CREATE TRIGGER demo_fail BEFORE INSERT OR UPDATE OR DELETE ON " + table + " EXECUTE FUNCTION demo_fail();"
	}
	_, err := d.db.Exec(ctx, script)
	return err
}

func (d *demo) endFailures(ctx context.Context) error {
	_, err := d.db.Exec(ctx, "DROP FUNCTION demo_fail CASCADE; DROP SEQUENCE demo_writes")
	return err
}

// digest sums up every row of each of the domain's tables.
func (d *demo) digest(ctx context.Context) ([]string, error) {
	digests := make([]string, len(d.tables))
	for i, table := range d.tables {
		query := "SELECT md5(coalesce(string_agg(line, '' ORDER BY line), '')) FROM (SELECT (t.*)::text AS line FROM " + table + " t) lines"
		if err := d.db.QueryRow(ctx, query).Scan(&digests[i]); err != nil {
			return nil, err
		}
	}
	return digests, nil
}

// excerpt is the start of a table, in Postgres's own words.
type excerpt struct {
	// rows starts with the names of the columns.
	rows  [][]string
	total int
}

func (d *demo) excerptOf(ctx context.Context, table string, limit int) (excerpt, error) {
	var e excerpt
	if err := d.db.QueryRow(ctx, "SELECT count(*) FROM "+table).Scan(&e.total); err != nil {
		return e, err
	}
	// The simple protocol returns every type as text.
	rows, _ := d.db.Query(ctx, "SELECT * FROM "+table+" LIMIT $1", pgx.QueryExecModeSimpleProtocol, limit)
	defer rows.Close()
	var names []string
	for _, column := range rows.FieldDescriptions() {
		names = append(names, column.Name)
	}
	e.rows = [][]string{names}
	for rows.Next() {
		var cells []string
		for _, value := range rows.RawValues() {
			cells = append(cells, string(value))
		}
		e.rows = append(e.rows, cells)
	}
	return e, rows.Err()
}
