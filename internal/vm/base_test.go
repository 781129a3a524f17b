//go:build linux

package vm

import "testing"

func TestBaseIsKeyedByItsRecipe(t *testing.T) {
	original := Debian.recipe()
	for what, change := range map[string]func(*recipe){
		"suite":     func(r *recipe) { r.suite = "forky" },
		"installed": func(r *recipe) { r.installed = r.installed[1:] },
		"prefetch":  func(r *recipe) { r.prefetch = r.prefetch[1:] },
		"script":    func(r *recipe) { r.script += "\n" },
		"size":      func(r *recipe) { r.size = "1G" },
	} {
		changed := original
		change(&changed)
		if changed.key() == original.key() {
			t.Errorf("a change of %s would reuse the old base", what)
		}
	}
}
