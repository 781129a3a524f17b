package gate

import (
	"context"
	"errors"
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

func (o Observer) record(line store.LogLine) error {
	o.Logged(line)
	return nil
}

func (Observer) ready() error { return nil }
func (Observer) close() error { return nil }

// ServeOne serves a single run, from any address and with no files, until ctx ends. The listener has to give Streams.
// When it returns, the observer has been told of every request that reached the proxy.
func ServeOne(ctx context.Context, proxy Proxy, limits Limits, guests net.Listener, grant store.Grant, token string, observer Observer) error {
	s := &Server{Proxy: proxy, Limits: limits}
	only, err := s.startRun(store.NewRegistration(grant, token), observer, observer.Violated)
	if err != nil {
		return errors.Join(err, guests.Close())
	}
	s.unregistered = only
	err = s.serveGuests(ctx, guests)
	return errors.Join(err, only.close())
}
