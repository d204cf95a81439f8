package console

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"
)

// shelf keeps values between requests under ids that cannot be guessed. When it is full the oldest goes.
type shelf[T any] struct {
	capacity int
	lifetime time.Duration

	mu    sync.Mutex
	items map[string]shelved[T]
	order []string
}

type shelved[T any] struct {
	value T
	until time.Time
}

func newShelf[T any](capacity int, lifetime time.Duration) *shelf[T] {
	return &shelf[T]{capacity: capacity, lifetime: lifetime, items: map[string]shelved[T]{}}
}

func (s *shelf[T]) put(value T) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.order) > 0 && (len(s.order) >= s.capacity || time.Now().After(s.items[s.order[0]].until)) {
		s.remove(s.order[0])
	}
	id = rand.Text()
	s.items[id], s.order = shelved[T]{value, time.Now().Add(s.lifetime)}, append(s.order, id)
	return id
}

func (s *shelf[T]) get(id string) (value T, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(id)
}

// take removes the value. Of two callers, one gets it.
func (s *shelf[T]) take(id string) (value T, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.remove(id)
	return s.find(id)
}

func (s *shelf[T]) find(id string) (value T, found bool) {
	if item := s.items[id]; time.Now().Before(item.until) {
		return item.value, true
	}
	return value, false
}

func (s *shelf[T]) remove(id string) {
	delete(s.items, id)
	s.order = slices.DeleteFunc(s.order, func(other string) bool { return other == id })
}
