// Package host reads the machine and makes effects on it. Every read that a
// plan or an audit depends on is a Fact, remembered by a View.
package host

import (
	"context"
	"errors"
	"sync"
)

// ErrNotSeeded is what a seeded view answers for a fact that it was not given.
var ErrNotSeeded = errors.New("fact not seeded")

// View is a read-only look at the host in which nothing is read twice. It is
// safe for concurrent use. To see a change, take a new one.
type View struct {
	ctx    context.Context
	cancel context.CancelFunc
	seeded bool
	mu     sync.Mutex
	cells  map[any]any // a slot[K, T] to its *cell[T], and a *Keyed[K, T] to what SeedAll gave it
}

// NewView looks at the real host.
func NewView(ctx context.Context) *View {
	ctx, cancel := context.WithCancel(ctx)
	return &View{ctx: ctx, cancel: cancel, cells: map[any]any{}}
}

// Close drops the connections that the view has opened.
func (v *View) Close() { v.cancel() }

// SeededView knows only what Seed tells it, and never touches the host.
func SeededView() *View { return SeededViewWithin(context.Background()) }

// SeededViewWithin is SeededView with a context.
func SeededViewWithin(ctx context.Context) *View {
	v := NewView(ctx)
	v.seeded = true
	return v
}

// Context bounds the view's reads.
func (v *View) Context() context.Context { return v.ctx }

// Keyed is one way of reading the host, such as a file by its path.
type Keyed[K comparable, T any] struct {
	read func(*View, K) (T, error)
}

type slot[K comparable, T any] struct {
	fact *Keyed[K, T]
	key  K
}

type cell[T any] struct {
	once  sync.Once
	value T
	err   error
}

// NewKeyed declares a fact that is read once for each key and view.
func NewKeyed[K comparable, T any](read func(*View, K) (T, error)) *Keyed[K, T] {
	return &Keyed[K, T]{read}
}

// Get reads the fact, or repeats what it read before. The caller must not modify the value.
func (f *Keyed[K, T]) Get(v *View, key K) (T, error) {
	v.mu.Lock()
	c, known := v.cells[slot[K, T]{f, key}].(*cell[T])
	if !known {
		c = &cell[T]{}
		v.cells[slot[K, T]{f, key}] = c
	}
	answer, isSeeded := v.cells[f].(func(K) (T, error))
	v.mu.Unlock()
	c.once.Do(func() {
		switch {
		case isSeeded:
			c.value, c.err = answer(key)
		case v.seeded:
			c.err = ErrNotSeeded
		default:
			c.value, c.err = f.read(v, key)
		}
	})
	return c.value, c.err
}

// Seed gives the view its answer for a key.
func (f *Keyed[K, T]) Seed(v *View, key K, value T, err error) {
	c := &cell[T]{value: value, err: err}
	c.once.Do(func() {})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cells[slot[K, T]{f, key}] = c
}

// SeedAll gives the view its answer for each key that Seed has not.
func (f *Keyed[K, T]) SeedAll(v *View, answer func(K) (T, error)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cells[f] = answer
}

// Fact is a reading of which a host has only one.
type Fact[T any] struct{ keyed *Keyed[struct{}, T] }

// NewFact declares a fact that is read once for each view.
func NewFact[T any](read func(*View) (T, error)) Fact[T] {
	return Fact[T]{NewKeyed(func(v *View, _ struct{}) (T, error) { return read(v) })}
}

// Get reads the fact, or repeats what it read before. The caller must not modify the value.
func (f Fact[T]) Get(v *View) (T, error) { return f.keyed.Get(v, struct{}{}) }

// Seed gives the view its answer.
func (f Fact[T]) Seed(v *View, value T, err error) { f.keyed.Seed(v, struct{}{}, value, err) }
