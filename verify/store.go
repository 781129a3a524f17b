package verify

import (
	"context"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// Store is what a host keeps of its verifications: the last one, drift, incidents, accepted findings and agent tests.
type Store struct {
	Root paths.Root
	Now  func() time.Time
}

// History is the store's agent tests.
func (s Store) History() History {
	return History{s.Root.Join(paths.AgentTestsDir), s.Root.Join(paths.AgentTestList), s.Root.Join(paths.RecordsLock)}
}

// lockRecords waits through an interruption too: what was found has to be stored.
func lockRecords(ctx context.Context, path string) (unlock func(), err error) {
	return host.Lock(context.WithoutCancel(ctx), path, host.Exclusive, func() {})
}
