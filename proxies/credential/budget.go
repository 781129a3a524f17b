package credential

import (
	"io"
	"sync"

	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// budget counts a run's model calls. Each is written down before it is made, so a crash refunds none.
type budget struct {
	mu    sync.Mutex
	tally tally
	spent int64
	limit int64 // 0 is none
}

// tally is where calls are written down, at one byte each.
type tally interface {
	io.StringWriter
	io.Closer
	Truncate(size int64) error
}

// noTally serves a budget that ends with its process.
type noTally struct{}

func (noTally) WriteString(text string) (int, error) { return len(text), nil }
func (noTally) Close() error                         { return nil }
func (noTally) Truncate(int64) error                 { return nil }

func openBudget(path string, limit int) (*budget, error) {
	tally, spent, err := store.OpenToAppend(path)
	if err != nil {
		return nil, err
	}
	return &budget{tally: tally, spent: spent, limit: int64(limit)}, nil
}

// spend charges one call. A free call is not charged, but it too is refused once the budget is spent.
func (b *budget) spend(free bool) *gate.Refusal {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limit == 0 {
		return nil
	}
	isSpent := b.spent >= b.limit
	// The first refusal is written down too: it tells the launcher to end the run.
	if !free && b.spent <= b.limit {
		if _, err := b.tally.WriteString("."); err != nil {
			return gate.Unlogged(gate.ErrLogBroken)
		}
		b.spent++
	}
	if isSpent {
		refusal := gate.Forbid("this run has spent its budget of %d model calls", b.limit)
		refusal.Blameless = free // the last call may have overtaken it
		return refusal
	}
	return nil
}

// refund takes back the charge for a call that no model worked on. A refusal stays final, and so does a charge that cannot be erased.
func (b *budget) refund() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent > 0 && b.spent <= b.limit && b.tally.Truncate(b.spent-1) == nil {
		b.spent--
	}
}

func (b *budget) close() { _ = b.tally.Close() } // every write has been checked
