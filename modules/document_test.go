package modules

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"
)

var (
	dockerSettings = []Setting{Set("devmapper", "storage-driver"), Set(true, "features", "containerd-snapshotter"), Set("/shim", "runtimes", "kata-fc", "runtimeType")}
	poolSettings   = []Setting{Set("pool", "plugins", "io.devmapper", "pool_name"), Set(true, "plugins", "io.devmapper", "discard_blocks")}
)

var marked = regexp.MustCompile(`«([^|]*)\|([^»]*)»`)

func edit(syntax *Syntax, text string, settings ...Setting) (string, error) {
	doc, err := syntax.Parse([]byte(text))
	if err == nil {
		doc, err = doc.With(settings...)
	}
	return string(doc.Text), err
}

func TestSplicing(t *testing.T) {
	driver, feature, pool := dockerSettings[:1], dockerSettings[1:2], poolSettings[:1]
	const newTable = "\n[plugins.\"io.devmapper\"]\npool_name = \"pool\"\n"
	for _, c := range []struct {
		name     string
		syntax   *Syntax
		settings []Setting
		// In text, «old|new» marks all that may change.
		text string
	}{
		{"containerd.io's package", TOML, []Setting{Set("pool", "plugins", "devmapper", "pool_name")},
			"# Licence\ndisabled_plugins = [\"cri\"]\n\n#[grpc]\n«|\n[plugins.devmapper]\npool_name = \"pool\"\n»"},
		{"Debian's package", TOML, pool,
			"version = 2\n\n[plugins]\n  [plugins.\"io.cri\"]\n    [plugins.\"io.cri\".cni]\n      bin_dir = \"/usr/lib/cni\"\n«|" + newTable + "»"},
		{"config default", TOML, poolSettings,
			"[plugins]\n  [plugins.'io.devmapper']\n    pool_name = «''|\"pool\"» # why\n    fs_type = ''«|\n    discard_blocks = true»\n\n  [plugins.'io.native']\n"},
		{"a root key goes before the tables", TOML, []Setting{Set(2, "version")}, "imports = [\n  \"conf.d/*.toml\",\n]«|\nversion = 2»\n[plugins]\n"},
		{"a first root key", TOML, []Setting{Set(2, "version")}, "«|version = 2\n»[plugins]\n"},
		{"an empty table", TOML, pool, "[plugins.\"io.devmapper\"] # none«|\npool_name = \"pool\"»\n[other]\n"},
		{"a dotted key", TOML, pool, "plugins . 'io.devmapper' . pool_name\t=\t«\"\"\"a\nb\"\"\"|\"pool\"»"},
		{"a header inside a string", TOML, pool, "note = '''\n[plugins.\"io.devmapper\"]\n'''«|" + newTable + "»"},
		{"TOML with a BOM and CRLF", TOML, pool, "\ufeff[plugins.'io.devmapper']\r\na = 1«|\r\npool_name = \"pool\"»\r\n"},
		{"empty TOML", TOML, pool, "«|" + newTable + "»"},
		{"an inline table that is right already", TOML, pool, "plugins = { 'io.devmapper' = { pool_name = 'pool' } }\n"},

		{"empty JSON", JSON, driver, "«|{\n  \"storage-driver\": \"devmapper\"\n}\n»"},
		{"only a BOM", JSON, driver, "\ufeff«|{\n  \"storage-driver\": \"devmapper\"\n}\n»"},
		{"another runtime", JSON, dockerSettings[2:],
			"{\n\t\"default-runtime\": \"nvidia\",\n\t\"runtimes\": {\n\t\t\"nvidia\": {\"args\": []}«|,\n\t\t\"kata-fc\": {\n\t\t\t\"runtimeType\": \"/shim\"\n\t\t}»\n\t}\n}\n"},
		{"order and number text", JSON, driver, `{"z": 1.50, "storage-driver" : «"overlay2"|"devmapper"», "a": [{"size": 9007199254740993}, 1e3]}`},
		{"hosts and proxies, with CRLF", JSON, driver,
			"{\r\n  \"hosts\": [\"fd://\"],\r\n  \"proxies\": {\"http-proxy\": \"a&<\\u00e9}\"}«|,\r\n  \"storage-driver\": \"devmapper\"»\r\n}"},
		{"the last duplicate counts", JSON, driver, `{"storage-driver": "a", "storage-driver": «"b"|"devmapper"»}`},
		{"an escaped key", JSON, driver, `{"storage\u002ddriver": «1|"devmapper"» }`},
		{"null for a table", JSON, feature, "{\"features\": «null|{\n    \"containerd-snapshotter\": true\n  }»}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			before, want := marked.ReplaceAllString(c.text, "$1"), marked.ReplaceAllString(c.text, "$2")
			if got, err := edit(c.syntax, before, c.settings...); err != nil || got != want {
				t.Errorf("got %q, %v\nwant %q", got, err, want)
			}
		})
	}
}

func TestWhatCannotBeEditedSafelyIsRefused(t *testing.T) {
	for _, c := range []struct {
		syntax     *Syntax
		text, want string
	}{
		{TOML, "plugins = { other = 1 }\n", "by hand"},
		{TOML, "[plugins]\n'io.devmapper' = { pool_name = 'theirs' }\n", "by hand"},
		{TOML, "[[plugins.'io.devmapper']]\n", "by hand"},
		{TOML, "plugins = 1\n", "by hand"},
		{TOML, "[a]\n[a]\n", "already"},
		{TOML, "a = 1\nb =\n", "line 2"},
		{JSON, `{"plugins": "theirs"}`, "by hand"},
		{JSON, "{\n\"a\": 1,\n}", "line 3"},
		{JSON, "{} {}", "line 1"},
		{JSON, "[]", "one object"},
		{JSON, "null", "one object"},
		{JSON, strings.Repeat(" ", maxDocumentSize+1), "larger than"},
	} {
		if _, err := edit(c.syntax, c.text, poolSettings...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.60q: got %v, want %q", c.syntax.name, c.text, err, c.want)
		}
	}
}

func TestFlatNamesEveryValueAndNoEmptyTable(t *testing.T) {
	doc, err := TOML.Parse([]byte("a = 1\n[empty]\n[b.'c.d']\ne = ['f']\n"))
	if got := fmt.Sprint(doc.Flat()); err != nil || got != `map[a:1 b."c.d".e:["f"]]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestASpliceThatChangesMoreIsRefused(t *testing.T) {
	careless := &Syntax{"JSON", decodeJSON, func([]byte, Setting, string) []byte { return []byte(`{"ours": true}`) }, locateJSON}
	if got, err := edit(careless, `{"theirs": 1}`, Set(true, "ours")); err == nil {
		t.Errorf("got %s", got)
	}
}

// checkEdit holds for any text: an edit is refused, or sets the key in one place and is then complete.
func checkEdit(syntax *Syntax, text string, setting Setting) (refusal, violation error) {
	doc, err := syntax.Parse([]byte(text))
	if err != nil {
		return err, nil
	}
	once, err := doc.With(setting)
	if err != nil {
		return err, nil
	}
	edited := string(once.Text)
	if twice, err := edit(syntax, edited, setting); err != nil || twice != edited || once.Get(setting.Key...) != setting.Value {
		return nil, fmt.Errorf("once gives %q, and twice %q, %w", edited, twice, err)
	}
	if !keepsForeignBytes(doc, edited, setting) {
		return nil, fmt.Errorf("%q became %q", text, edited)
	}
	return nil, nil
}

// keepsForeignBytes allows one insertion, or the new value in place of the old one.
func keepsForeignBytes(doc Document, edited string, setting Setting) bool {
	text := string(doc.Text)
	head := 0
	for head < min(len(text), len(edited)) && text[head] == edited[head] {
		head++
	}
	if strings.HasSuffix(edited[head:], text[head:]) {
		return true
	}
	if doc.syntax == JSON && strings.HasPrefix(text[head:], "null") && strings.HasSuffix(edited, text[head+len("null"):]) {
		return true
	}
	for start := max(0, head-len(setting.Value)); start <= head; start++ {
		tail, replaced := strings.CutPrefix(edited[start:], setting.Value)
		if old, kept := strings.CutSuffix(text[start:], tail); replaced && kept && isOneValue(doc.syntax, old) {
			return true
		}
	}
	return false
}

func isOneValue(syntax *Syntax, text string) bool {
	if text != strings.TrimSpace(text) {
		return false
	}
	if syntax == JSON {
		return json.Valid([]byte(text))
	}
	_, err := decodeTOML([]byte("key = [" + text + "]"))
	return err == nil
}

func tables(depth int) *rapid.Generator[table] {
	values := []*rapid.Generator[any]{rapid.Bool().AsAny(), rapid.Int32().AsAny(), rapid.StringMatching(`[a-z"'#=,{}\[\]\n\\é]{0,6}`).AsAny()}
	leaves := rapid.MapOfN(rapid.SampledFrom([]string{"x", "y", "z.z", ""}), rapid.OneOf(values...), 0, 3)
	return rapid.Custom(func(t *rapid.T) table {
		drawn := leaves.Draw(t, "leaves")
		for _, name := range []string{"a", "b.b"} {
			if depth > 0 && rapid.Bool().Draw(t, "nested") {
				drawn[name] = tables(depth-1).Draw(t, name)
			}
		}
		return drawn
	})
}

func TestOrdinaryFilesAreEditedInOnePlaceAndOnlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := tables(2).Draw(t, "values")
		key := append(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b.b"}), 0, 3).Draw(t, "table"), rapid.SampledFrom([]string{"x", "z.z"}).Draw(t, "key"))
		asJSON, _ := json.MarshalIndent(values, "", rapid.SampledFrom([]string{"", "\t", "    "}).Draw(t, "indent"))
		asTOML, _ := toml.Marshal(values)
		mark, newline := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "BOM"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		for syntax, text := range map[*Syntax][]byte{JSON: asJSON, TOML: asTOML} {
			if refusal, violation := checkEdit(syntax, mark+strings.ReplaceAll(string(text), "\n", newline), Set("ours", key...)); refusal != nil || violation != nil {
				t.Fatalf("%s %q: %v, %v", syntax.name, text, refusal, violation)
			}
		}
	})
}

func fuzzEdits(f *testing.F, syntax *Syntax, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, setting := range []Setting{Set("ours", "a"), Set(true, "a", "b"), Set([]string{}, "a", "c.d", "e")} {
			if _, violation := checkEdit(syntax, text, setting); violation != nil {
				t.Fatal(violation)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	fuzzEdits(f, JSON, "", "\ufeff{ }", `{"a":{"b":1,"c.d":{"e":[1]}},"a":null}`, `{"x":"}","a":{"b":-1e2 }}`)
}

func FuzzTOML(f *testing.F) {
	fuzzEdits(f, TOML, "", "a = [1, # c\n2] # d\r\n", "[a]\nb = {x = 1}\n[a.'c.d']\ne = 1979-05-27 07:32:00\n", "a.b = '''\n'''\n[[z]]\nn = nan")
}
