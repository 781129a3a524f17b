package gate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"sbx/proxies/store"
)

// overflowConnections is how many connections are accepted beyond a run's cap, so that they can be told of the cap.
const overflowConnections = 32

// run is one registration in force. Nothing in it is shared with another run.
type run struct {
	store.Registration
	ctx     context.Context
	cancel  context.CancelFunc
	session Session // nil for an unregistered address
	log     recorder
	rate    *rate.Limiter
	maxConn int
	// violated is told of each request that breaks a rule.
	violated func(reason string)

	mu       sync.Mutex
	closed   bool
	conns    map[*conn]bool
	requests sync.WaitGroup
}

func (s *Server) openRun(registration store.Registration) (*run, error) {
	log, err := openRunLog(s.Root.Log(s.Proxy.Name(), registration.Run), s.Limits.LogBytes)
	if err != nil {
		return nil, err
	}
	return s.startRun(registration, log, func(string) {})
}

func (s *Server) startRun(registration store.Registration, log recorder, violated func(string)) (_ *run, err error) {
	r := &run{
		violated:     violated,
		Registration: registration,
		log:          log,
		rate:         rate.NewLimiter(s.Limits.Rate, s.Limits.Burst),
		maxConn:      s.Limits.Connections,
		conns:        map[*conn]bool{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if r.session, err = s.Proxy.Open(r.ctx, registration.Grant); err != nil {
		r.cancel()
		return nil, errors.Join(err, log.close())
	}
	return r, nil
}

// newUnregisteredRun returns the run that stands for every address with no registration. All its requests are refused.
func newUnregisteredRun() *run {
	return &run{ctx: context.Background(), log: newJournal(), violated: func(string) {}, conns: map[*conn]bool{}}
}

// admit adds a connection to the run. It reports false if the run is over, or has no room even to send a refusal.
func (r *run) admit(c *conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || len(r.conns) >= r.maxConn+overflowConnections {
		return false
	}
	c.overCap = len(r.conns) >= r.maxConn
	r.conns[c] = true
	return true
}

func (r *run) forget(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, c)
}

// begin counts a request, which keeps the log open until the request is done. It reports false if the run is over.
func (r *run) begin() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.requests.Add(1)
	}
	return !r.closed
}

// close cuts the run's connections, and returns when its last line is written.
func (r *run) close() error {
	r.mu.Lock()
	r.closed = true
	conns := slices.Collect(maps.Keys(r.conns))
	r.mu.Unlock()
	for _, c := range conns {
		_ = c.Stream.Close() // it may have closed by itself
	}
	r.cancel()
	r.session.Close()
	r.requests.Wait()
	return r.log.close()
}
