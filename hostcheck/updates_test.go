package hostcheck

import (
	"strings"
	"testing"

	"sbx/internal/config"
)

func TestAPinBelowTheMinimumIsRefused(t *testing.T) {
	if _, err := pins(config.Docker{Version: "20.10.24"})[1].Plan(goodHost()); err == nil || !strings.Contains(err.Error(), "26.0.0 or later") {
		t.Errorf("got %v", err)
	}
}
