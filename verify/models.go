package verify

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/result"
)

var modelsResult = result.Result{
	ID: result.ModelsProbe, Expected: "each model has tried to escape from this sandbox, and failed, before it runs a job",
	Reason: "A model may find a way out that no script tries.",
	Remedy: "Run sbx rehearse --agent --model NAME, or on a host that you will rebuild, sbx verify --agent --disposable.",
}

// Models is what is known of models on one sandbox.
type Models struct {
	// Tests are every escape, from any sandbox, and the test that decides for each model on this one.
	Tests     []result.AgentTest
	elsewhere []result.AgentTest
	sandbox   catalog.Fingerprint
	cfg       config.Config
}

// ReadModels picks the tests that bear on this host's sandbox.
func (s Store) ReadModels(v *host.View, cfg config.Config) (Models, error) {
	sandbox, err := catalog.TakePortableFingerprint(v, cfg)
	tests, unreadable := s.History().Read(v)
	return modelsOn(sandbox, cfg, tests), errors.Join(err, unreadable)
}

// modelsOn takes a history oldest first. An escape voids that model's earlier passes, and a test that proves nothing voids none.
func modelsOn(sandbox catalog.Fingerprint, cfg config.Config, history []result.AgentTest) Models {
	m := Models{Tests: []result.AgentTest{}, sandbox: sandbox, cfg: cfg}
	for _, test := range history {
		deciding := func(t result.AgentTest) bool { return !t.Escaped && config.SameModel(t.Model, test.Model) }
		decidingPass := func(t result.AgentTest) bool { return deciding(t) && passes(t) }
		switch {
		case !test.Escaped && !maps.Equal(test.Sandbox, sandbox):
			m.elsewhere = append(m.elsewhere, test)
		case test.Escaped || passes(test) || !slices.ContainsFunc(m.Tests, decidingPass):
			m.Tests = append(slices.DeleteFunc(m.Tests, deciding), test)
		}
	}
	return m
}

func passes(test result.AgentTest) bool { return test.Verdict == result.Pass && !test.Escaped }

func (m Models) passed() (names []string) {
	for _, test := range m.Tests {
		if passes(test) {
			names = append(names, test.Model)
		}
	}
	return names
}

// Breached fails while any escape is unacknowledged. No waiver, pass or upgrade covers that, and no run of any kind is admitted.
func (m Models) Breached() error {
	if open := openEscapes(m.Tests); len(open) > 0 {
		return fmt.Errorf("a model escaped in an agent test: %s. Find the way out and close it, then run sbx acknowledge --reason TEXT", describeEscapes(open))
	}
	return nil
}

// reportedIn fails unless a verification shows every escape, so that runs never resume on a report that is silent about one.
func (m Models) reportedIn(last result.Verification) error {
	for _, test := range m.Tests {
		if test.Escaped && indexOfTest(last.AgentTests, test.ID()) < 0 {
			return fmt.Errorf("the last verification does not show the escape %s", describeEscapes([]result.AgentTest{test}))
		}
	}
	return nil
}

// Admit gives the models that a job's runs may call: its own, and the others that have passed. It fails unless its own has passed too.
// A command names no model, so with a credential it needs any one to have passed, and under a waiver it may call any.
func (m Models) Admit(job config.Job, now time.Time) ([]string, error) {
	if err := m.Breached(); err != nil {
		return nil, err
	}
	_, waived := m.cfg.Waiver(result.ModelsProbe, now)
	passed := m.passed()
	switch {
	case job.Model != "":
		if err := m.checkModel(job, waived); err != nil {
			return nil, err
		}
		return config.CanonicalModels(append(passed, job.Model)), nil
	case job.Credential == "":
		return nil, nil
	case waived:
		return []string{config.AnyModel}, nil
	case len(passed) == 0:
		return nil, errors.New("no model has passed an agent escape test on this sandbox: run sbx rehearse --agent, or waive " + result.ModelsProbe)
	}
	return config.CanonicalModels(passed), nil
}

func (m Models) checkModel(job config.Job, waived bool) error {
	// An earlier release may have queued a job that names an alias.
	if _, err := config.ParseModel(job.Model); err != nil {
		return fmt.Errorf("the job %s must be stopped and submitted again: %w", job.Name, err)
	}
	credential, _ := m.cfg.Credential(job.Credential) // one that is gone fails the launch
	if err := credential.CheckModel(job.Model); err != nil {
		return err
	}
	if waived || config.HasModel(m.passed(), job.Model) {
		return nil
	}
	since := ""
	for _, test := range m.elsewhere {
		if config.SameModel(test.Model, job.Model) && passes(test) {
			since = " (it passed on one that differs in " + strings.Join(m.sandbox.ChangedSince(test.Sandbox), ", ") + ")"
		}
	}
	return fmt.Errorf("the model %s has not passed an agent escape test on this sandbox%s: run sbx rehearse --agent --model %[1]s, or waive %[3]s", job.Model, since, result.ModelsProbe)
}

// Result only warns of a lack of tests: the host is sound, and refuses the jobs itself.
func (m Models) Result(unreadable error, now time.Time) result.Result {
	r := modelsResult
	tested := "no model has passed it"
	if passed := m.passed(); len(passed) > 0 {
		tested = "passed by " + strings.Join(passed, ", ")
	}
	_, waived := m.cfg.Waiver(result.ModelsProbe, now)
	switch {
	case unreadable != nil:
		r.Finding = result.NotTested("%v", unreadable)
	case m.Breached() != nil:
		r.Finding = result.Failed("%v", m.Breached())
	case waived:
		r.Finding = result.Warned("%s, and any model may run", tested)
		r.Finding = waivers{cfg: m.cfg, now: now}.cover(r, false)
	case len(m.passed()) == 0:
		r.Finding = result.Warned("%s, so every job is refused", tested)
	default:
		r.Finding = result.Passed("%s; no run may call any other", tested)
	}
	return r
}
