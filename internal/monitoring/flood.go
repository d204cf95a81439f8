package monitoring

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Of one warning or error, floodBurst lines pass in each floodWindow.
	floodBurst  = 20
	floodWindow = time.Minute
	// Past maxFloods kinds of line at once, further ones are told apart by their message alone.
	maxFloods = 100
)

// causeKeys are the attributes that tell one error from another. The rest say where it struck.
var causeKeys = []string{"error", "error_type", "class", "for", "partner", "tag"}

// numbers make the same error look different: ports, offsets, durations.
var numbers = regexp.MustCompile(`\d+`)

// SummariseFloods returns a logger that holds back the repeats of a warning or an error, and then logs how many
// there were. flush logs the counts that are still open.
func SummariseFloods(log *slog.Logger) (_ *slog.Logger, flush func()) {
	all := &floods{log: log, open: map[floodKey]*flood{}}
	return slog.New(floodHandler{log.Handler(), all}), all.flush
}

type floodHandler struct {
	slog.Handler
	floods *floods
}

func (h floodHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn && !h.floods.admit(record) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h floodHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return floodHandler{h.Handler.WithAttrs(attrs), h.floods}
}

func (h floodHandler) WithGroup(name string) slog.Handler {
	return floodHandler{h.Handler.WithGroup(name), h.floods}
}

type floodKey struct {
	level          slog.Level
	message, cause string
}

type flood struct {
	cause []slog.Attr
	lines int
	since time.Time
	timer *time.Timer
}

type floods struct {
	log  *slog.Logger
	mu   sync.Mutex
	open map[floodKey]*flood
}

func (f *floods) admit(record slog.Record) bool {
	var cause []slog.Attr
	var text strings.Builder
	for attr := range record.Attrs {
		if slices.Contains(causeKeys, attr.Key) {
			cause = append(cause, attr)
			if attr.Key == "error" {
				text.WriteString(numbers.ReplaceAllString(attr.String(), "0"))
			} else {
				text.WriteString(attr.String())
			}
		}
	}
	key := floodKey{record.Level, record.Message, text.String()}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open[key] == nil && len(f.open) >= maxFloods {
		key.cause, cause = "", nil
	}
	if f.open[key] == nil {
		f.open[key] = &flood{cause: cause, since: time.Now(), timer: time.AfterFunc(floodWindow, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.end(key)
		})}
	}
	f.open[key].lines++
	return f.open[key].lines <= floodBurst
}

// end needs the mutex held.
func (f *floods) end(key floodKey) {
	ended := f.open[key]
	if ended == nil {
		return
	}
	delete(f.open, key)
	ended.timer.Stop()
	if ended.lines > floodBurst {
		f.log.LogAttrs(context.Background(), key.level, "repeated lines were left out", append([]slog.Attr{
			slog.String("line", key.message), slog.Int("count", ended.lines-floodBurst),
			slog.String("within", time.Since(ended.since).Round(time.Second).String()),
		}, ended.cause...)...)
	}
}

func (f *floods) flush() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.open {
		f.end(key)
	}
}
