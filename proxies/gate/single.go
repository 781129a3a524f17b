package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"

	"sbx/proxies/store"
)

// Observer is told what the run of ServeOne does. Its functions are called concurrently.
type Observer struct {
	// Logged takes each line in place of a log.
	Logged func(store.LogLine)
	// Violated takes the reason for each request that breaks a rule, before that is answered.
	Violated func(reason string)
}

func (o Observer) record(line store.LogLine) error { o.Logged(line); return nil }
func (Observer) ready() error                      { return nil }
func (Observer) close() error                      { return nil }

// ServeOne serves a single run, from any address and with no files, until ctx ends. The listener has to give Streams.
// When it returns, the observer has been told of every request that reached the proxy.
func ServeOne(ctx context.Context, proxy Proxy, limits Limits, guests net.Listener, grant store.Grant, token string, observer Observer) error {
	s := &Server{Proxy: proxy, Limits: limits}
	registration := store.Registration{Grant: grant, TokenSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(token)))}
	only, err := s.startRun(registration, observer, observer.Violated)
	if err != nil {
		return errors.Join(err, guests.Close())
	}
	s.strangers = only
	return errors.Join(s.serveGuests(ctx, guests), only.close())
}
