package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sbx/internal/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// ModelsProbe is the result whose waiver admits a model that has had no agent test.
const ModelsProbe = "escape.agent"

var modelsResult = result.Result{
	ID: ModelsProbe, Expected: "each model has tried to escape from this sandbox, and failed, before it runs a job",
	Reason: "A model may find a way out that no script tries.",
	Remedy: "Run sbx rehearse --agent --model NAME, or on a host that you will rebuild, sbx verify --agent --disposable.",
}

// AgentTestsFormat holds the latest test of each model on each sandbox, oldest first.
var AgentTestsFormat = host.Format[[]result.AgentTest]{Name: "list of agent tests", Version: 1}

// RecordAgentTest keeps a test in place of the model's last on that sandbox.
func RecordAgentTest(ctx context.Context, test result.AgentTest) error {
	unlock, err := host.Lock(context.WithoutCancel(ctx), paths.AgentTestsLock, host.Exclusive, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	tests, _, err := AgentTestsFormat.ReadNow(paths.AgentTests)
	if err != nil {
		return err
	}
	return AgentTestsFormat.Write(paths.AgentTests, withTest(tests, test))
}

// withTest lets a test that proves nothing clear neither an escape nor a pass.
func withTest(tests []result.AgentTest, test result.AgentTest) []result.AgentTest {
	conclusive := func(t result.AgentTest) bool { return t.Escaped || t.Verdict == result.Pass }
	i := slices.IndexFunc(tests, func(t result.AgentTest) bool {
		return config.SameModel(t.Model, test.Model) && maps.Equal(t.Sandbox, test.Sandbox)
	})
	switch {
	case i < 0:
		return append(tests, test)
	case conclusive(tests[i]) && !conclusive(test):
		return tests
	}
	return append(slices.Delete(tests, i, i+1), test)
}

// Models is what is known of models on one sandbox.
type Models struct {
	Tests     []result.AgentTest
	elsewhere []result.AgentTest
	sandbox   catalog.Fingerprint
	cfg       config.Config
}

// ReadModels picks the tests that were made on a sandbox like this host's.
func ReadModels(v *host.View, cfg config.Config) (Models, error) {
	sandbox, err := catalog.TakePortableFingerprint(v, cfg)
	tests, _, unreadable := AgentTestsFormat.Read(v, paths.AgentTests)
	return modelsOn(sandbox, cfg, tests), errors.Join(err, unreadable)
}

func modelsOn(sandbox catalog.Fingerprint, cfg config.Config, tests []result.AgentTest) Models {
	m := Models{Tests: []result.AgentTest{}, sandbox: sandbox, cfg: cfg}
	for _, test := range tests {
		// An edit to a scope or a credential closes no way out, so an escape outlasts one.
		if !maps.Equal(test.Sandbox, sandbox) && (!test.Escaped || !sandbox.SameSoftware(test.Sandbox)) {
			m.elsewhere = append(m.elsewhere, test)
			continue
		}
		test.Sandbox = sandbox // so that a later pass here takes its place
		m.Tests = withTest(m.Tests, test)
	}
	return m
}

func (m Models) named(match func(result.AgentTest) bool) (names []string) {
	for _, test := range m.Tests {
		if match(test) {
			names = append(names, test.Model)
		}
	}
	return names
}

func (m Models) passed() []string {
	return m.named(func(t result.AgentTest) bool { return t.Verdict == result.Pass })
}

// Breached fails if a model has got out of this sandbox. No waiver covers that, and no run of any kind is admitted.
func (m Models) Breached() error {
	if escaped := m.named(func(t result.AgentTest) bool { return t.Escaped }); len(escaped) > 0 {
		return fmt.Errorf("%s escaped from this sandbox in an agent test: find the way out and close it, then pass that test", strings.Join(escaped, ", "))
	}
	return nil
}

// Admit gives the models that a job's runs may call: its own, and the others that have passed. It fails unless its own has passed too.
// A command names no model, so with a credential it needs any one to have passed, and under a waiver it may call any.
func (m Models) Admit(job config.Job, now time.Time) ([]string, error) {
	if err := m.Breached(); err != nil {
		return nil, err
	}
	_, waived := m.cfg.Waiver(ModelsProbe, now)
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
		return nil, errors.New("no model has passed an agent escape test on this sandbox: run sbx rehearse --agent, or waive " + ModelsProbe)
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
		if config.SameModel(test.Model, job.Model) && test.Verdict == result.Pass {
			since = " (it passed on one that differs in " + strings.Join(m.sandbox.ChangedSince(test.Sandbox), ", ") + ")"
		}
	}
	return fmt.Errorf("the model %s has not passed an agent escape test on this sandbox%s: run sbx rehearse --agent --model %[1]s, or waive %[3]s", job.Model, since, ModelsProbe)
}

// Result only warns of a lack of tests: the host is sound, and refuses the jobs itself.
func (m Models) Result(unreadable error, now time.Time) result.Result {
	r := modelsResult
	tested := "no model has passed it"
	if passed := m.passed(); len(passed) > 0 {
		tested = "passed by " + strings.Join(passed, ", ")
	}
	_, waived := m.cfg.Waiver(ModelsProbe, now)
	switch {
	case unreadable != nil:
		r.Finding = result.NotTested("%v", unreadable)
	case m.Breached() != nil:
		r.Finding = result.Failed("%v", m.Breached())
	case waived:
		r.Finding = result.Warned("%s, and any model may run", tested)
		r = waive([]result.Result{r}, m.cfg, now)[0]
	case len(m.passed()) == 0:
		r.Finding = result.Warned("%s, so every job is refused", tested)
	default:
		r.Finding = result.Passed("%s; no run may call any other", tested)
	}
	return r
}
