package converge

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Init writes a commented config, sized to this machine, and says where. It replaces nothing.
func Init(ctx context.Context, h workflow.Host, s language.Source) (string, error) {
	path := s.Path
	if path == "" {
		path = h.Root.Join(paths.Config)
	}
	if !strings.EqualFold(filepath.Ext(path), ".hcl") {
		if existing, _ := hcl.Files(path); len(existing) > 0 {
			return "", fmt.Errorf("%s is a config already: edit it, or name another place with -c", existing[0])
		}
		path = filepath.Join(path, "host.hcl")
	}
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s exists: edit it, or name another place with -c", path)
	}
	v := h.Observe(ctx)
	defer v.Close()
	last, err := workflow.LastApplied(v)
	if err != nil {
		return "", err
	}
	machine, err := catalog.Machine(v)
	if err != nil {
		return "", err
	}
	resolved, err := config.Resolve(config.Config{}, machine, last)
	if err != nil {
		return "", err
	}
	return path, host.WriteFile(path, bytes.NewReader(hcl.Template(resolved)), 0o644)
}
