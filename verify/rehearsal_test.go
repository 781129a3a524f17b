package verify

import (
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestARehearsalShowsEachEscapeOnceWhetherOrNotItWasStored(t *testing.T) {
	store := Store{Root: paths.Root(t.TempDir()), Now: time.Now}
	escapeAt := func(second int64) result.AgentTest {
		return result.AgentTest{Model: "claude-a", Time: time.Unix(second, 0), Escaped: true}
	}
	earlier, stored, unstored := escapeAt(1), escapeAt(2), escapeAt(3)
	if _, err := store.History().Add(t.Context(), earlier, stored); err != nil {
		t.Fatal(err)
	}
	v := host.NewView(t.Context())
	defer v.Close()
	models, err := store.ReadRehearsedModels(v, config.Config{}, nil, []result.AgentTest{stored, unstored})
	if err != nil || len(models.Tests) != 3 || models.Breached() == nil {
		t.Errorf("got %+v, %v", models.Tests, err)
	}
}
