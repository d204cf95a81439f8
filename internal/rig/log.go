package rig

import (
	"strings"
	"sync"
)

// Log collects text from any number of goroutines.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has reports whether the text was logged.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }
