package inside

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFeedEndsTheInputThoughTheStreamStaysOpen(t *testing.T) {
	silence, open := io.Pipe()
	defer func() { _ = open.Close() }()
	for _, input := range []string{"", "0\r\n\r\n", strings.Repeat("a prompt\n", 50_000)} {
		path := filepath.Join(t.TempDir(), "got")
		code := feed([]string{"sh", "-c", `cat >"$0"; exit 7`, path}, io.MultiReader(Framed(strings.NewReader(input)), silence))
		if got, _ := os.ReadFile(path); code != 7 || string(got) != input {
			t.Errorf("%d bytes in: code %d, %d bytes out", len(input), code, len(got))
		}
	}
}

func TestFeedGivesAShellsCodes(t *testing.T) {
	for want, command := range map[int][]string{127: {"no-such-program"}, 137: {"sh", "-c", "kill -9 $$"}} {
		if got := feed(command, Framed(strings.NewReader(""))); got != want {
			t.Errorf("%v: got %d, want %d", command, got, want)
		}
	}
}
