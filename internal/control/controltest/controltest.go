// Package controltest helps to test controls.
package controltest

import (
	"strings"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Misses names the controls that do not pass.
func Misses(v *host.View, controls ...control.Control) string {
	var ids []string
	for _, c := range controls {
		if r := c.Judge(v); r.Status != result.Pass {
			ids = append(ids, r.ID+"="+string(r.Status))
		}
	}
	return strings.Join(ids, " ")
}
