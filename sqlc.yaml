version: "2"
sql:
  # The engine. A fork leaves this entry alone.
  - engine: postgresql
    schema: sql/engine
    queries: queries/engine
    gen:
      go:
        package: store
        out: store
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        rename:
          onceward_group: Group
          onceward_partition: Partition
          onceward_inbox: InboxRow
          onceward_outbox: OutboxRow
          onceward_audit: AuditRow
          onceward_edit: EditRow
          onceward_run: RunRow
          onceward_run_part: RunPart
          onceward_state: State
          onceward_state_held: StateHeld
          onceward_state_ready: StateReady
          onceward_state_calling: StateCalling
          onceward_state_retrying: StateRetrying
          onceward_state_dead: StateDead
          onceward_state_discarded: StateDiscarded
          onceward_state_applied: StateApplied
          onceward_state_duplicate: StateDuplicate
          onceward_state_ignored: StateIgnored
        overrides:
          - { db_type: uuid, go_type: github.com/google/uuid.UUID }
          - { db_type: uuid, nullable: true, go_type: { import: github.com/google/uuid, type: UUID, pointer: true } }
          - { db_type: timestamptz, go_type: time.Time }
          - { db_type: timestamptz, nullable: true, go_type: { import: time, type: Time, pointer: true } }

  # Domains, one entry each.
  - engine: postgresql
    schema: sql/settlement
    queries: queries/settlement
    gen:
      go:
        package: books
        out: domain/settlement/books
        sql_package: pgx/v5
        omit_unused_structs: true
