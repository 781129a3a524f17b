package app

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/verify"
)

// appliedConfig is what runs start under. An edit in /etc/sbx means nothing to them until it is applied.
func appliedConfig(v *host.View) (config.Applied, error) {
	last, err := lastApplied(v)
	if err != nil || last == nil {
		return config.Applied{}, cmp.Or(err, errNeverApplied)
	}
	return *last, nil
}

var errNeverApplied = errors.New("no config has been applied to this host: run sbx apply")

// admit lets a run in, once a flushed firewall has been put back.
func (s setup) admit(v *host.View) error {
	if err := s.restoreFirewall(v.Context()); err != nil {
		return err
	}
	return s.admissible(v)
}

// admissible fails unless the host passes its audit now, and its last verification still holds. Nothing else makes a host "verified".
func (s setup) admissible(v *host.View) error {
	if failed := result.Unacceptable(verify.Audit(v, s.Resolved, s.Controls)); len(failed) > 0 {
		var reasons strings.Builder
		for _, r := range failed {
			fmt.Fprintf(&reasons, "\n  %s: %s. %s", r.ID, r.Found, r.Remedy)
		}
		return fmt.Errorf("no run is admitted while the audit fails:%s", reasons.String())
	}
	return s.requirePass(v)
}

// auditLife lets a run that waits for nothing start on the audit that queued it. A guest takes as long to boot after any audit.
const auditLife = 5 * time.Second

// readmit is admit for a queued run. However fresh its audit, a new config, new software or a failed verify still stops it.
func (s setup) readmit(v *host.View, audited time.Time) error {
	if age := time.Since(audited); age < 0 || age > auditLife {
		return s.admit(v)
	}
	return s.requirePass(v)
}

func (s setup) requirePass(v *host.View) error {
	if _, err := verify.Standing(v, s.Resolved, s.Catalog); err != nil {
		return fmt.Errorf("no run is admitted: %w. Run sbx verify", err)
	}
	return nil
}

// stillStands says why the host would refuse any run.
func stillStands(v *host.View) error {
	applied, err := appliedConfig(v)
	if err != nil {
		return err
	}
	return newSetup(applied, "").admissible(v)
}

// admitModels fails unless a job's model has had its agent test on a sandbox like this one. It gives the models that the job may call.
func admitModels(v *host.View, cfg config.Config, job config.Job) ([]string, error) {
	models, err := verify.ReadModels(v, cfg)
	if err != nil {
		return nil, err
	}
	return models.Admit(job, time.Now())
}

// admitModel is admitModels for a job that is only being queued: what it may call is settled when it starts.
func admitModel(v *host.View, cfg config.Config, job config.Job) error {
	_, err := admitModels(v, cfg, job)
	return err
}
