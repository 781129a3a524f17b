package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	"sbx/internal/host"
	"sbx/proxies/rpc"
	"sbx/proxies/store"
)

// Command is a request from root to a running proxy. The proxy answers with its State once the command has taken
// effect.
type Command string

// The commands.
const (
	GetState     Command = "report" // changes nothing
	ReloadPolicy Command = "reload-policy"
	ReloadGrants Command = "reload-grants"
)

// State is what a running proxy has loaded.
type State struct {
	Policy  store.Policy `json:"policy"`
	Runs    []string     `json:"runs"`
	Problem string       `json:"problem,omitempty"` // why a registered run is not among Runs
}

// Send sends a command to a proxy and returns its state. systemd starts a proxy that is not running.
func Send(ctx context.Context, root store.Root, p store.Proxy, cmd Command) (State, error) {
	state, err := rpc.Call[State](ctx, root.Control(p), string(cmd))
	if err != nil {
		return State{}, fmt.Errorf("the %s proxy: %w", p, err)
	}
	return state, nil
}

func (s *Server) handleCommand(command string) (State, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	var err error
	switch Command(command) {
	case GetState:
	case ReloadPolicy:
		err = s.loadPolicy()
	case ReloadGrants:
		err = s.loadGrants()
	default:
		err = fmt.Errorf("it does not know the question %q; run sbx apply to restart it", command)
	}
	return s.state, err
}

// loadPolicy puts the policy file into force. If that fails it allows nothing, because the earlier policy may allow
// more than is now meant.
func (s *Server) loadPolicy() error {
	v := host.NewView(context.Background())
	defer v.Close()
	policy, err := s.Root.Policy(v)
	if err == nil {
		err = s.Proxy.Load(policy)
	}
	if err != nil {
		policy = store.Policy{}
		err = errors.Join(err, s.Proxy.Load(policy))
	}
	s.state.Policy = policy
	return err
}

func (s *Server) loadGrants() error {
	v := host.NewView(context.Background())
	defer v.Close()
	registrations, err := s.Root.Registrations(v)
	s.state.Problem = ""
	// A problem with one run goes into the state, so that it does not fail the caller who registers or releases
	// another.
	if problem := s.setRuns(registrations); problem != nil {
		s.state.Problem = problem.Error()
	}
	return err
}

// setRuns ends the runs that are not listed, and starts those that are new.
func (s *Server) setRuns(registrations []store.Registration) error {
	claims := map[netip.Addr]int{}
	for _, registration := range registrations {
		claims[registration.Address]++
	}
	var errs []error
	before, after := s.runs, map[netip.Addr]*run{}
	for _, registration := range registrations {
		current := before[registration.Address]
		if claims[registration.Address] > 1 {
			errs = append(errs, fmt.Errorf("run %s shares %s with another run", registration.Run, registration.Address))
		} else if current != nil && reflect.DeepEqual(current.Registration, registration) {
			after[registration.Address] = current
		} else if opened, err := s.openRun(registration); err != nil {
			errs = append(errs, fmt.Errorf("run %s: %w", registration.Run, err))
		} else {
			after[registration.Address] = opened
		}
	}
	s.mu.Lock()
	s.runs = after
	s.mu.Unlock()
	for address, r := range before {
		if after[address] != r {
			errs = append(errs, r.close())
		}
	}
	s.state.Runs = nil
	for _, r := range after {
		s.state.Runs = append(s.state.Runs, r.Run)
	}
	slices.Sort(s.state.Runs)
	return errors.Join(errs...)
}
