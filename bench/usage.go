package main

import (
	"context"
	"time"

	"github.com/prometheus/procfs"
)

// usage is what a contestant and Postgres have used.
type usage struct {
	cpu, postgresCPU                time.Duration
	peakBytes, walBytes, tableBytes int64
}

func (u usage) perEvent(events float64) result {
	return result{
		Events: int(events + 0.5), PeakMB: float64(u.peakBytes) / 1e6,
		CPU: float64(u.cpu.Microseconds()) / events, PostgresCPU: float64(u.postgresCPU.Microseconds()) / events,
		WAL: float64(u.walBytes) / events, Tables: float64(u.tableBytes) / events,
	}
}

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// processUsage returns the processes' CPU time in all, and the highest of their peaks of resident memory.
func processUsage(pids []int) (cpu time.Duration, peakBytes int64, err error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, 0, err
		}
		status, err := process.NewStatus()
		if err != nil {
			return 0, 0, err
		}
		cpu, peakBytes = cpu+time.Duration(stat.UTime+stat.STime)*tick, max(peakBytes, int64(status.VmHWM))
	}
	return cpu, peakBytes, nil
}

// serverUsage counts the CPU time of every process of Postgres, those that have ended included.
func (t *trial) serverUsage(ctx context.Context) (u usage, err error) {
	var postmaster int
	if err := t.db.QueryRow(ctx, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int,
		(pg_current_wal_insert_lsn() - '0/0')::bigint, pg_database_size(current_database())`).Scan(&postmaster, &u.walBytes, &u.tableBytes); err != nil {
		return u, err
	}
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		// A process may have ended since it was listed.
		if stat, err := process.Stat(); err == nil && (stat.PID == postmaster || stat.PPID == postmaster) {
			u.postgresCPU += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
	}
	return u, err
}
