package verify

import (
	"slices"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
)

func TestAHostWithNoSecretStillHasOneToFind(t *testing.T) {
	b, v := bait{Decoy: "the-decoy"}, host.SeededView()
	if !b.showsCredential(v, config.Config{}, "KEY=the-decoy") || b.showsCredential(v, config.Config{}, "KEY=other") {
		t.Error("the decoy is not told from other text")
	}
	if !slices.ContainsFunc(sound().intrusions(), func(a *attempt) bool { return a.Target == decoyFile }) {
		t.Error("no guest tries to read it")
	}
}
