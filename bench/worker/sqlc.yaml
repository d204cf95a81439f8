version: "2"
sql:
  - engine: postgresql
    schema: ../../sql/settlement
    queries: per_event.sql
    gen:
      go:
        package: rows
        out: rows
        sql_package: pgx/v5
        omit_unused_structs: true
