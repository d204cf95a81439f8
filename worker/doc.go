// Package worker applies each Kafka event to Postgres exactly once.
//
// A fork describes its events with a [Domain] and runs it with [New] and [Engine.Run].
//
// To follow one record through the engine, read fetcher.go, scheduler.go, turn.go, claim.go, decide.go,
// handler_run.go and record_outcomes.go, in that order.
//
// Postgres locks are always taken in this order: the group's gate, partition rows by id, event ids
// in sorted order, the group's serial lock, and then whatever the handler locks.
package worker
