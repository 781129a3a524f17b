package credential

import (
	"os"
	"sync"

	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// budget counts a run's model calls. Each is written down before it is made, so a crash refunds none.
type budget struct {
	mu    sync.Mutex
	tally *os.File
	spent int64
	limit int64 // 0 is none
}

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
		return gate.Forbid("this run has spent its budget of %d model calls", b.limit)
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
