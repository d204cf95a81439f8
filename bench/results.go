package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

// result is what one trial measured. Zero stands for a figure that does not apply.
type result struct {
	Workload, Contestant string
	Events               int
	// Score is in the unit of the workload's metric.
	Score       float64
	MedianDelay float64 `json:",omitempty"`
	PeakMB      float64
	Connections int
	// Per event: microseconds and bytes.
	CPU, PostgresCPU, WAL, Tables float64
}

// conditions are what results must share to stand in one table.
type conditions struct {
	Events int
	Seed   uint64
	Window time.Duration
	// Changes are the settings given with -with.
	Changes string
}

// results are saved after every trial, so that an interrupted run keeps them.
type results struct {
	Conditions conditions
	Trials     []result
}

func resultsPath(dir string) string { return filepath.Join(dir, "results.json") }

func loadResults(dir string, want conditions) (*results, error) {
	saved := &results{Conditions: want}
	data, err := os.ReadFile(resultsPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err == nil {
		err = json.Unmarshal(data, saved)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", resultsPath(dir), err)
	}
	if saved.Conditions != want {
		return nil, fmt.Errorf("%s was measured with %+v, and this run has %+v", resultsPath(dir), saved.Conditions, want)
	}
	return saved, nil
}

func (rs *results) save(dir string) error {
	data, err := json.MarshalIndent(rs, "", " ")
	if err != nil {
		return err
	}
	partial := resultsPath(dir) + ".partial"
	if err := os.WriteFile(partial, data, 0o600); err != nil {
		return err
	}
	return os.Rename(partial, resultsPath(dir))
}

// runs are one contestant's results on one workload.
type runs []result

func (rs *results) of(workload, contestant string) (found runs) {
	for _, r := range rs.Trials {
		if r.Workload == workload && r.Contestant == contestant {
			found = append(found, r)
		}
	}
	return found
}

type figure func(result) float64

func score(r result) float64  { return r.Score }
func peakMB(r result) float64 { return r.PeakMB }

// quantile is NaN if there are no runs, and so is whatever is worked out from it.
func (rs runs) quantile(of figure, q float64) float64 {
	if len(rs) == 0 {
		return math.NaN()
	}
	values := make([]float64, len(rs))
	for i, r := range rs {
		values[i] = of(r)
	}
	return quantile(values, q)
}

func (rs runs) median(of figure) float64  { return rs.quantile(of, 0.5) }
func (rs runs) lowest(of figure) float64  { return rs.quantile(of, 0) }
func (rs runs) highest(of figure) float64 { return rs.quantile(of, 1) }
