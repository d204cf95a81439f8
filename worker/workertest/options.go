package workertest

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"example.com/onceward/worker"
)

// Option changes how Run or Start works.
type Option func(*options)

type options struct {
	settings   map[string]string
	configure  []func(*worker.Config)
	records    []worker.Record
	without    []string
	scrub      func(*worker.Message)
	dead       []string
	byPosition bool
}

func collect(list []Option) options {
	o := options{settings: map[string]string{}}
	for _, option := range list {
		option(&o)
	}
	return o
}

// Setting gives one of the domain's own settings a value, by its name in Spec.Settings.
func Setting(name, value string) Option { return func(o *options) { o.settings[name] = value } }

// Configure changes the engine's settings, such as IgnoreTypes.
func Configure(change func(*worker.Config)) Option {
	return func(o *options) { o.configure = append(o.configure, change) }
}

// Records gives Run its samples in place of Spec.Samples, for events that have headers or are not JSON Lines.
// The topic, key and timestamp may be left out; the partition and offset are not used.
func Records(records ...worker.Record) Option {
	return func(o *options) { o.records = append(o.records, records...) }
}

// Without leaves columns, each named as table.column, out of Run's comparison: generated ids and clock times.
func Without(columns ...string) Option {
	return func(o *options) { o.without = append(o.without, columns...) }
}

// Scrub is Without for emitted records: Run compares each one as this function leaves it.
func Scrub(scrub func(*worker.Message)) Option { return func(o *options) { o.scrub = scrub } }

// Dead names the samples that are meant to end as dead letters, by event id; "" stands for those with none.
// Run fails on any other, so that a mistyped sample does not go untested.
func Dead(eventIDs ...string) Option {
	return func(o *options) { o.dead = append(o.dead, eventIDs...) }
}

// ByPosition says that ids come from identity.Position. Run then sends no copies, as each would be a new event.
func ByPosition() Option { return func(o *options) { o.byPosition = true } }

func (o options) applySettings(spec worker.Spec) error {
	for name, value := range o.settings {
		i := slices.IndexFunc(spec.Settings, func(s worker.Setting) bool { return s.Name == name })
		if i < 0 {
			return fmt.Errorf("the domain %s has no setting %q", spec.Name, name)
		}
		*spec.Settings[i].Value = value
	}
	return nil
}

// samples have their timestamps filled in, so that every run sees the same records.
func (o options) samples(spec worker.Spec) []worker.Record {
	records := slices.Clone(o.records)
	if records == nil {
		for line := range bytes.Lines(spec.Samples) {
			if line = bytes.TrimPrefix(line, []byte("\uFEFF")); len(bytes.TrimSpace(line)) > 0 {
				records = append(records, worker.Record{Value: bytes.TrimRight(line, "\r\n")})
			}
		}
	}
	now := time.Now()
	for i := range records {
		if records[i].Timestamp.IsZero() {
			records[i].Timestamp = now
		}
	}
	return records
}
