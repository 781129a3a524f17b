//go:build linux

package lab

import "testing"

func TestBaseIsKeyedByItsRecipe(t *testing.T) {
	original, err := recipeFor("trixie")
	if err != nil {
		t.Fatal(err)
	}
	for what, change := range map[string]func(*recipe){
		"suite":     func(r *recipe) { r.suite = "forky" },
		"installed": func(r *recipe) { r.installed = r.installed[1:] },
		"prefetch":  func(r *recipe) { r.prefetch = r.prefetch[1:] },
		"script":    func(r *recipe) { r.script += "\n" },
		"size":      func(r *recipe) { r.size = "1G" },
	} {
		changed := original
		if change(&changed); changed.key() == original.key() {
			t.Errorf("a change of %s would reuse the old base", what)
		}
	}
}

func TestUnknownSuiteIsRefused(t *testing.T) {
	if _, err := recipeFor("../sid"); err == nil {
		t.Error("got a recipe")
	}
}
