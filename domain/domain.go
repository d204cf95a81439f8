// Package domain is the one place that chooses the domain. The binary and the demo take it from here.
package domain

import (
	"example.com/onceward/domain/settlement"
	"example.com/onceward/worker"
)

// New returns the domain that this service runs.
func New() worker.Service { return settlement.New() }
