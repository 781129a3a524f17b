package guest

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFeedEndsTheInputThoughTheStreamStaysOpen(t *testing.T) {
	silence, open := io.Pipe()
	defer func() { _ = open.Close() }()
	for _, input := range []string{"", "0\r\n\r\n", strings.Repeat("a prompt\n", 50_000)} {
		path := filepath.Join(t.TempDir(), "got")
		code := feed([]string{"sh", "-c", `cat >"$0"; exit 7`, path}, nil, unframed(io.MultiReader(Framed(strings.NewReader(input)), silence)))
		if got, _ := os.ReadFile(path); code != 7 || string(got) != input {
			t.Errorf("%d bytes in: code %d, %d bytes out", len(input), code, len(got))
		}
	}
}

func TestFeedGivesAShellsCodes(t *testing.T) {
	for want, command := range map[int][]string{127: {"no-such-program"}, 137: {"sh", "-c", "kill -9 $$"}} {
		if got := feed(command, nil, strings.NewReader("")); got != want {
			t.Errorf("%v: got %d, want %d", command, got, want)
		}
	}
}

func TestAnEnvironmentAndAnInputArriveAsTheyWere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		env := rapid.SliceOf(rapid.StringMatching("[A-Z]=[^\x00]*")).Draw(t, "env")
		input := rapid.SliceOf(rapid.Byte()).Draw(t, "input")
		stream := bufio.NewReader(unframed(WithEnvironment(env, bytes.NewReader(input))))
		got, err := readEnvironment(stream)
		if rest, _ := io.ReadAll(stream); err != nil || !slices.Equal(got, env) || !bytes.Equal(rest, input) {
			t.Fatalf("got %q and %q, %v", got, rest, err)
		}
	})
}

func FuzzReadEnvironment(f *testing.F) {
	f.Add("A=b\x00\x00input")
	f.Add("A=cut")
	f.Fuzz(func(t *testing.T, stream string) {
		env, err := readEnvironment(bufio.NewReader(strings.NewReader(stream)))
		if whole := strings.Join(append(env, ""), "\x00") + "\x00"; err == nil && !strings.HasPrefix(stream, whole) {
			t.Errorf("%q gave %q", stream, env)
		}
	})
}

func TestAFedCommandHasTheVariablesBesideItsOwn(t *testing.T) {
	t.Setenv("OWN", "1")
	if code := feed([]string{"sh", "-c", `test "$OWN $KEY" = "$(printf '1 two\nlines')"`}, []string{"KEY=two\nlines"}, strings.NewReader("")); code != 0 {
		t.Errorf("code %d", code)
	}
}
