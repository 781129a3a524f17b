package credential

import (
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/inspect"
	"sbx/proxies/store"
)

// vetModels refuses a call that names a model outside the run's list or the credential's. Auto mode's classifier needs
// no exception, because it runs at the provider or on the job's own model.
func vetModels(summary inspect.Summary, grant store.Grant, cred config.Credential) *gate.Refusal {
	named := append([]string{summary.Model}, summary.OtherModels...)
	if i := slices.IndexFunc(named, func(model string) bool { return !grant.MayCall(model) }); i >= 0 {
		return gate.Forbid("this run may not call the model %.200q, only %s: a model must first pass the agent test, in sbx rehearse --agent",
			named[i], strings.Join(grant.Models, ", "))
	}
	if i := slices.IndexFunc(named, func(model string) bool { return !cred.Allows(model) }); i >= 0 {
		return gate.Forbid("the model %.200q is not among the models of credential %q", named[i], cred.Name)
	}
	return nil
}
