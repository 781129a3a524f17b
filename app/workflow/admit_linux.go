package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/result"
)

// AppliedConfig is what runs start under. An edit in /etc/sbx means nothing to them until it is applied.
func AppliedConfig(v *host.View) (config.Applied, error) {
	last, err := LastApplied(v)
	if err != nil || last == nil {
		return config.Applied{}, cmp.Or(err, errNeverApplied)
	}
	return *last, nil
}

var errNeverApplied = errors.New("no config has been applied to this host: run sbx apply")

// Admit lets a run in, once a flushed firewall has been put back.
func (s Setup) Admit(v *host.View) error {
	if flushed, err := FirewallFlushed.Get(v); err != nil || !flushed { // the audit says what cannot be read
		return s.Admissible(v)
	}
	if err := s.RestoreFirewall(v.Context()); err != nil {
		return err
	}
	after := s.Observe(v.Context())
	defer after.Close()
	return s.Admissible(after)
}

// Admissible fails unless the host passes its audit now, and its last verification still holds. Nothing else makes a host "verified".
func (s Setup) Admissible(v *host.View) error {
	if failed := result.Unacceptable(s.Verifications().Audit(v, s.Resolved, s.Controls)); len(failed) > 0 {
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

// Readmit is admit for a queued run. However fresh its audit, a new config, new software or a failed verify still stops it.
func (s Setup) Readmit(v *host.View, audited time.Time) error {
	if age := s.Now().Sub(audited); age < 0 || age > auditLife {
		return s.Admit(v)
	}
	return s.requirePass(v)
}

func (s Setup) requirePass(v *host.View) error {
	if _, err := s.Verifications().CurrentPass(v, s.Resolved, s.Catalog); err != nil {
		return fmt.Errorf("no run is admitted: %w. Run sbx verify", err)
	}
	return nil
}

// CheckAdmission says why the host would refuse any run.
func (h Host) CheckAdmission(v *host.View) error {
	s, err := h.AppliedSetup(v)
	if err != nil {
		return err
	}
	return s.Admissible(v)
}

// AdmitModels fails unless a job's model has had its agent test on a sandbox like this one. It gives the models that the job may call.
func (s Setup) AdmitModels(v *host.View, job config.Job) ([]string, error) {
	models, err := s.Verifications().ReadModels(v, s.Resolved)
	if err != nil {
		return nil, err
	}
	return models.Admit(job, s.Now())
}
