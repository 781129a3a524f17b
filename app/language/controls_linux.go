package language

import (
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/runs"
	"sbx/verify"
)

func waivable() []string {
	var ids []string
	for _, probe := range verify.Probes() {
		ids = append(ids, probe.ID)
	}
	return append(ids, ControlIDs()...)
}

// ControlIDs names each control of the audit.
func ControlIDs() (ids []string) {
	for _, control := range catalog.New(config.Applied{}, catalog.Forward, runs.Domain()).Controls {
		ids = append(ids, control.ID)
	}
	return ids
}
