package secrets

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"sbx/internal/testkit"

	"pgregory.net/rapid"
)

func redact(text string, sizes []byte, secrets map[string]string) string {
	var out bytes.Buffer
	r := NewRedactor(&out, secrets)
	testkit.WriteInPieces(r, text, sizes)
	_ = r.Flush() // a buffer takes everything
	return out.String()
}

func insideJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// checkRedaction fails if a secret survives, if text that has none is changed, or if the cuts make a difference.
func checkRedaction(t interface{ Fatalf(string, ...any) }, text string, sizes []byte, secrets map[string]string) {
	got, innocent := redact(text, sizes, secrets), true
	for _, value := range secrets {
		forms := []string{value, insideJSON(value)}
		for _, line := range strings.Split(value, "\n") {
			if len(line) >= minSecret {
				forms = append(forms, line, insideJSON(line))
			}
		}
		for _, form := range forms {
			if strings.Contains(got, form) {
				t.Fatalf("%q survives in %q", form, got)
			}
			innocent = innocent && !strings.Contains(text, form)
		}
	}
	if whole := redact(text, nil, secrets); got != whole {
		t.Fatalf("whole it gives %q, and cut %q", whole, got)
	}
	if innocent && got != text {
		t.Fatalf("%q became %q", text, got)
	}
}

func TestNoSecretSurvivesHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// So few letters make near misses and overlaps common.
		letters := rapid.SampledFrom([]rune("abé\"\\\n"))
		secrets := rapid.MapOfN(rapid.StringMatching("[A-C]"), rapid.StringOfN(letters, minSecret, 10, -1), 1, 3).Draw(t, "secrets")
		parts := []*rapid.Generator[string]{rapid.StringOf(letters)}
		for _, name := range []string{"A", "B", "C"} {
			if value, ok := secrets[name]; ok {
				parts = append(parts, rapid.SampledFrom([]string{value, insideJSON(value), value[:len(value)-1]}))
			}
		}
		text := strings.Join(rapid.SliceOf(rapid.OneOf(parts...)).Draw(t, "text"), "")
		checkRedaction(t, text, rapid.SliceOf(rapid.Byte()).Draw(t, "sizes"), secrets)
	})
}

func FuzzRedactor(f *testing.F) {
	f.Add("a hunter2 b", []byte{4, 1})
	f.Add(`{"text":"pa\"ss\nword"} hunte`, []byte{12, 1, 1})
	f.Add("hunhunter2ter2 pa\"ss\nword", []byte{3, 0, 7})
	f.Fuzz(func(t *testing.T, text string, sizes []byte) {
		checkRedaction(t, text, sizes, map[string]string{"A": "hunter2", "B": "pa\"ss\nword"})
	})
}

func TestTheTextAroundASecretIsKept(t *testing.T) {
	secrets := map[string]string{"SHORT": "a<b&c>", "LONG": `a<b&c>"more`}
	if got := redact(`1 a<b&c> 2 a<b&c>\"more 3 a<b`, nil, secrets); got != "1 [secret] 2 [secret] 3 a<b" {
		t.Errorf("got %q", got)
	}
}

func TestASecretThatStartsWithAnotherIsHiddenWhole(t *testing.T) {
	secrets := map[string]string{"USER": "secret", "LOGIN": "secret:hunter2"}
	if got := redact("secret:hunter2 secret", []byte{6}, secrets); got != "[secret] [secret]" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyWhatMayStartASecretIsHeldBack(t *testing.T) {
	var out bytes.Buffer
	testkit.WriteInPieces(NewRedactor(&out, map[string]string{"A": "hunter2"}), "a line\nhun", nil)
	if out.String() != "a line\n" {
		t.Errorf("got %q", &out)
	}
}

func TestEachLineOfASecretIsHidden(t *testing.T) {
	secrets := map[string]string{"KEY": "{\r\n  first \"line\"\r\n\r\n  second line\r\n}"}
	got := redact("1\t{\n2\t  first \"line\"\n4\t  second line\n"+`{"text":"2: first \"line\""}`, []byte{9, 3}, secrets)
	if want := "1\t{\n2\t  [secret]\n4\t  [secret]\n" + `{"text":"2: [secret]"}`; got != want {
		t.Errorf("got %q", got)
	}
}
