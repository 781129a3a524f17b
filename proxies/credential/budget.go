package credential

import (
	"io"
	"sync"

	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// budget counts a run's model calls. Each call is recorded before it is made, so that a crash refunds none.
type budget struct {
	mu         sync.Mutex
	callRecord callRecord
	spent      int64
	limit      int64 // 0 is none
}

// callRecord records calls, at one byte for each.
type callRecord interface {
	io.StringWriter
	io.Closer
	Truncate(size int64) error
}

// noCallRecord records nothing. It serves a budget that need not outlast its process.
type noCallRecord struct{}

func (noCallRecord) WriteString(text string) (int, error) { return len(text), nil }
func (noCallRecord) Close() error                         { return nil }
func (noCallRecord) Truncate(int64) error                 { return nil }

func openBudget(path string, limit int) (*budget, error) {
	callRecord, spent, err := store.OpenToAppend(path)
	if err != nil {
		return nil, err
	}
	return &budget{callRecord: callRecord, spent: spent, limit: int64(limit)}, nil
}

// spend charges one call. A free call is not charged, but it too is refused once the budget is spent.
func (b *budget) spend(free bool) *gate.Refusal {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limit == 0 {
		return nil
	}
	isSpent := b.spent >= b.limit
	// The first refused call is recorded too, which tells the launcher to end the run.
	if !free && b.spent <= b.limit {
		if _, err := b.callRecord.WriteString("."); err != nil {
			return gate.Unlogged(gate.ErrLogBroken)
		}
		b.spent++
	}
	if isSpent {
		refusal := gate.Forbid("this run has spent its budget of %d model calls", b.limit)
		refusal.NotViolation = free // the last call may have overtaken it
		return refusal
	}
	return nil
}

// refund takes back the charge for a call that no model worked on. It does nothing once the budget has refused a call,
// or if the record cannot be shortened.
func (b *budget) refund() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent <= 0 || b.spent > b.limit {
		return
	}
	if err := b.callRecord.Truncate(b.spent - 1); err == nil {
		b.spent--
	}
}

func (b *budget) close() { _ = b.callRecord.Close() } // every write has been checked
