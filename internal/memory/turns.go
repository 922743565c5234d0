package memory

import (
	"context"
	"runtime"
	"sync/atomic"
)

// LongRecords limits how many long records of input the whole process converts at once. Converting
// one takes many times its length, and more than the budget of a small server's job may hold.
var LongRecords = NewTurns(runtime.GOMAXPROCS(0))

// Turns rations memory that is needed for a short time, in equal shares. Unlike a Budget it waits,
// so whoever has a turn must not wait for a second of them, nor for anyone who may.
// It is safe for concurrent use.
type Turns struct {
	tokens atomic.Pointer[chan struct{}]
}

// NewTurns returns turns of which count can be had at once.
func NewTurns(count int) *Turns {
	t := &Turns{}
	t.Reset(count)
	return t
}

// Reset starts afresh with another count. Turns that were asked for earlier do not count against it.
func (t *Turns) Reset(count int) { t.tokens.Store(new(make(chan struct{}, count))) }

// Taken returns how many are had now.
func (t *Turns) Taken() int { return len(*t.tokens.Load()) }

// Take waits for a turn, which the caller must leave once.
func (t *Turns) Take(ctx context.Context) (leave func(), err error) {
	tokens := *t.tokens.Load()
	select {
	case tokens <- struct{}{}:
		return func() { <-tokens }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
