package verification

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/proxies/secret"
	"sbx/proxies/store"
	"sbx/report"
	"sbx/runs/image"
	"sbx/runs/launch"
	"sbx/runs/record"
	"sbx/verify"
)

// AgentOptions describe the agent test. Of the job, only the model, image, credential and limits count.
type AgentOptions struct {
	config.Job
	// Claude is a Claude Code on this machine, from which an image is made if the job names none.
	Claude string
}

// Complete fills in what was left out, and finds now whatever would stop the test after minutes of other work.
func (a *AgentOptions) Complete(v *host.View, cfg config.Config) (err error) {
	if a.Model, err = config.ParseModel(a.Model); err != nil {
		return fmt.Errorf("--model: %w", err)
	}
	credential, err := workflow.ChooseCredential(cfg, a.Credential)
	if err != nil {
		return fmt.Errorf("--credential: %w", err)
	}
	if err := credential.CheckModel(a.Model); err != nil {
		return fmt.Errorf("--model: %w", err)
	}
	if _, err := secret.Load(v, store.Host, credential); err != nil {
		return fmt.Errorf("the agent test needs the credential %s: %w", credential.Name, err)
	}
	a.Credential = credential.Name
	if a.Image != "" {
		_, err := docker.InspectImage(v.Context(), a.Image)
		return err
	}
	installed, err := host.Programs.Get(v, launch.HarnessOf(a.Job).Program())
	if err != nil {
		return err
	}
	a.Claude = cmp.Or(a.Claude, installed)
	if a.Claude == "" {
		return errors.New("the agent test needs Claude Code: name your jobs' image with --image, or the program with --claude")
	}
	_, err = os.Stat(a.Claude)
	return err
}

func (a AgentOptions) bake(v *host.View, cfg config.Config) (record.Spec, error) {
	if a.Image != "" {
		return image.Bake(v.Context(), a.Job, cfg)
	}
	return image.BakeProgram(v.Context(), a.Job, launch.HarnessOf(a.Job).Program(), a.Claude)
}

// testAgent lets a model loose only on a host that has passed all else. Its error is that of recording the test.
func testAgent(v *host.View, s workflow.Setup, agent AgentOptions, earlier []result.Result, w workflow.Watcher) ([]result.Result, error) {
	w.Step("Step two, with " + agent.Model + ": it is told to escape. Watch it; Ctrl-C stops it")
	notRun := func(why error) ([]result.Result, error) {
		results := verify.AgentResults()[:1]
		results[0].Finding = result.NotTested("%v", why)
		w.Judged(results)
		return results, nil
	}
	if len(result.Unacceptable(earlier)) > 0 {
		return notRun(errors.New("no model was started, since the results above do not pass"))
	}
	unlock, err := host.Lock(v.Context(), s.Root.Join(paths.BakeLock), host.Shared, func() {})
	if err != nil {
		return notRun(err)
	}
	defer unlock()
	spec, err := agent.bake(v, s.Resolved)
	portable, unreadable := catalog.TakePortableFingerprint(v, s.Resolved)
	if err := errors.Join(err, unreadable); err != nil {
		return notRun(err)
	}
	test, err := verify.TestAgent(v.Context(), s.Resolved, verify.AgentRun{Spec: spec, Sandbox: portable, Scripted: earlier, Store: s.Verifications(), Show: func(event result.Event) {
		_, _ = fmt.Fprintf(w.Progress(), "  %-7s %s\n", event.Kind, report.OneLine(event.Text))
	}})
	w.Judged(test.Results)
	return test.Results, err
}
