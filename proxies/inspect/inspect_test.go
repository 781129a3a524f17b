package inspect

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func inMessage(block string) string {
	return `{"model":"m","messages":[{"role":"user","content":[{"type":"text","text":"hi"},` + block + `]}]}`
}

const urlImage = `{"type":"image","source":{"type":"url","url":"https://a.test/x"}}`

var refused = map[string][]string{
	"only custom tools": {
		`{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}`,
		`{"tools":[{"name":"ok"},{"name":"s","type":"web_search_20250305"}]}`,
		`{"tools":[{"type":"code_execution_20250825"}]}`,
		`{"tools":[{"type":"mcp_toolset"}]}`,
		`{"tools":[{"type":"advisor_20260301"}]}`,
		`{"tools":[{"type":"a_tool_of_next_year"}]}`,
		`{"tools":[{"type":["web_search_20250305"]}]}`,
		`{"tools":[{"type":""}]}`,
		`{"tools":{"type":"web_search_20250305"}}`,
		`{"t\u006fols":[{"typ\u0065":"web_search_20250305"}]}`,
		inMessage(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"web_fetch_20250910"}}}`),
		inMessage(`{"type":"compaction","tool_changes":[{"type":"tool_addition","tool":{"definition":{"type":"web_fetch_20250910"}}}]}`),
	},
	"must be an object":   {`{"tools":["web_search"]}`},
	"connect to a server": {`{"mcp_servers":[{"type":"url","url":"https://a.test"}]}`, `{"new":{"mcp_servers":{}}}`},
	"fetch it": {
		inMessage(urlImage),
		inMessage(`{"source":{"url":"https://a.test"},"type":"image"}`),
		inMessage(`{"type":"document","source":{"type":"file"}}`),
		inMessage(`{"type":"tool_result","content":[` + urlImage + `]}`),
		inMessage(`{"type":"document","source":{"type":"content","content":[` + urlImage + `]}}`),
		`{"system":[` + urlImage + `]}`,
		`{"a_field_of_next_year":[[` + urlImage + `]]}`,
		// The names of the fields that are skipped hide nothing elsewhere.
		inMessage(`{"input":` + urlImage + `,"type":"tool_result"}`),
		inMessage(`{"type":"text","input_schema":` + urlImage + `}`),
		inMessage(`{"type":"tool_use","input":{},"content":` + urlImage + `}`),
		inMessage(urlImage + `,{"type":"tool_use","input":` + urlImage + `}`),
		`{"type":"tool_use","input":` + urlImage + `}`,
	},
	"whole workspace": {`{"thread":{"type":"create"}}`, `{"thread":{}}`, `{"container":"c_1"}`, `{"container":{"skills":[{"skill_id":"s"}]}}`, inMessage(`{"type":"x","file_id":"f"}`)},
	"own tools":       {inMessage(`{"type":"container_upload"}`), inMessage(`{"type":"server_tool_use","input":{}}`)},
	"is repeated":     {`{"tools":[],"a":1,"tools":[]}`, `{"a":1,"\u0061":2}`, inMessage(`{"type":"tool_use","input":{"a":1,"a":2}}`)},
	"could be read as": {
		`{"Tools":[]}`, `{"toolſ":[]}`, `{"mcpServers":[]}`, `{"tools\u0000x":[]}`, `{"tools\ud800":[]}`, `{"MODEL":"m"}`, `{"Thread":{}}`,
		`{"tools":[{"type":"custom","TYPE":"web_search_20250305"}]}`,
	},
	"goes on after":     {`{}{}`, `{} x`, "{}\x00"},
	"not a JSON object": {``, `[]`, `"a"`, "\ufeff{}"},
	"not valid UTF-8":   {"{\"a\":\"\xff\"}"},
	"not valid JSON": {
		`{`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{"a":[1,]}`, `{"a":01}`, `{"a":NaN}`, `{'a':1}`, `{"a":1/**/}`,
		"{\"a\":\"line\nbreak in a long string\"}", `{"a":"\x"}`, `{"a":"\u1g23"}`, `{"a":"`,
	},
	"nests deeper":   {`{"a":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + `}`},
	"keys, or a key": {"{" + strings.Repeat(`"a":0,`, MaxKeys) + `"a":0}`, `{"` + strings.Repeat("k", maxNameSize) + `":0}`},
	"other models":   {`{"fallbacks":["1","2","3","4","5","6","7","8",{"model":"9"}]}`},
}

var passed = []string{
	` {} `,
	`{"tools":[{"name":"a"},{"type":null},{"type":"custom"}],"mcp_servers":[ ],"container":null,"thread":null}`,
	`{"tools":[{"input_schema":{"type":"object","properties":{"source":{"type":"string"},"Tools":{}}},"input_examples":[{"file_id":"f"}]}]}`,
	`{"output_config":{"format":{"schema":{"properties":{"source":{"type":"string"}}},"type":"json_schema"}}}`,
	`{"safeguards":[{"type":"dangerous_tool_use","classifier_context":{"rules":{"allow":[{"rule":"Bash","source":"cliArg"}]}}}]}`,
	`{"a":"half a pair \ud83d, \" \\ \/ é","b":[-1.5e+3,true,false,null]}`,
	`{"a":` + strings.Repeat("[", MaxDepth-1) + strings.Repeat("]", MaxDepth-1) + `}`,
	inMessage(`{"input":{"tools":[{"type":"web_search"}],"Source":1,"x":` + urlImage + `},"type":"tool_use"}`),
	inMessage(`{"type":"image","source":{"type":"base64","data":"AAAA"}}`),
	inMessage(`{"type":"search_result","source":"https://a.test"}`),
	inMessage(`{"type":"text","text":"{\"mcp_servers\":[1]}"}`),
}

func TestRefused(t *testing.T) {
	for reason, bodies := range refused {
		for _, body := range bodies {
			if _, err := Body([]byte(body)); err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("%.200s: got %v, want %q", body, err, reason)
			}
		}
	}
}

func TestPassed(t *testing.T) {
	for _, body := range passed {
		if _, err := Body([]byte(body)); err != nil {
			t.Errorf("%.200s: %v", body, err)
		}
	}
}

func TestSummary(t *testing.T) {
	got, err := Body([]byte(`{"model":"\u0061","fallbacks":[{"model":"b"},"default"],"novel":{"model":"c","fallbacks":["d"]},"stream":true}`))
	if diff := cmp.Diff(Summary{"a", []string{"b", "default", "c"}, []string{"novel"}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

// reachesOut states the rules a second time, on a decoded tree.
func reachesOut(value any, under string, top bool) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return reachesOut(element, under, false) })
	case map[string]any:
		kind, _ := value["type"].(string)
		isTool := under == "tools" || under == "definition"
		if isTool && value["type"] != nil && kind != "custom" || under == "source" && !slices.Contains([]string{"base64", "text", "content"}, kind) {
			return true
		}
		for key, inner := range value {
			isData := isTool && (key == "input_schema" || key == "input_examples") || !top && holdsData(kind, key)
			list, isList := inner.([]any)
			present := inner != nil && (!isList || len(list) > 0)
			if present && (key == "mcp_servers" || key == "container" || key == "file_id" || key == "thread") || !isData && reachesOut(inner, key, false) {
				return true
			}
		}
	}
	return false
}

func drawObject(t *rapid.T, depth int) string {
	keys := rapid.SampledFrom([]string{"type", "tools", "definition", "source", "input", "input_schema", "content", "mcp_servers"})
	var members []string
	for _, key := range rapid.SliceOfNDistinct(keys, 0, 3, rapid.ID).Draw(t, "keys") {
		value := rapid.SampledFrom([]string{`"tool_use"`, `"custom"`, `"url"`, `"text"`, "null", "[]"}).Draw(t, "leaf")
		if key == "tools" || key == "definition" || key != "type" && rapid.Bool().Draw(t, "nested") {
			value = "null"
			if depth > 0 {
				value = fmt.Sprintf(rapid.SampledFrom([]string{"%s", "[%s]"}).Draw(t, "form"), drawObject(t, depth-1))
			}
		}
		members = append(members, fmt.Sprintf("%q:%s", key, value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestOnePassAgreesWithTheRulesOnATree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			body := []byte(drawObject(t, 4))
			var tree any
			if err := json.Unmarshal(body, &tree); err != nil {
				t.Fatal(err)
			}
			if _, err := Body(body); (err != nil) != reachesOut(tree, "", true) {
				t.Fatalf("%s: got %v", body, err)
			}
		}
	})
}

// modelsIn states a second time which models a decoded tree names below its top.
func modelsIn(value any, top bool) (models []string) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			models = append(models, modelsIn(element, false)...)
		}
	case map[string]any:
		kind, _ := value["type"].(string)
		for key, inner := range value {
			if model, isName := inner.(string); key == "model" && isName && !top {
				models = append(models, model)
			}
			if top || !holdsData(kind, key) {
				models = append(models, modelsIn(inner, false)...)
			}
		}
	}
	return models
}

func drawModels(t *rapid.T, depth int) string {
	var members []string
	keys := rapid.SampledFrom([]string{"type", "model", "input", "input_schema", "content"})
	for _, key := range rapid.SliceOfNDistinct(keys, 1, 4, rapid.ID).Draw(t, "keys") {
		value := "null"
		switch {
		case key == "type":
			value = rapid.SampledFrom([]string{`"tool_use"`, `"text"`}).Draw(t, "type")
		case key == "model":
			value = rapid.StringMatching(`"[a-f]"`).Draw(t, "model")
		case depth > 0:
			value = "[" + drawModels(t, depth-1) + "]"
		}
		members = append(members, fmt.Sprintf("%q:%s", key, value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestEveryModelOutsideTheClientsDataIsFound(t *testing.T) {
	set := func(models []string) []string { return slices.Compact(slices.Sorted(slices.Values(models))) }
	rapid.Check(t, func(t *rapid.T) {
		body := []byte(drawModels(t, 4))
		var tree any
		if err := json.Unmarshal(body, &tree); err != nil {
			t.Fatal(err)
		}
		if got, err := Body(body); err != nil || !slices.Equal(set(got.OtherModels), set(modelsIn(tree, true))) {
			t.Fatalf("%s: got %q, %v", body, got.OtherModels, err)
		}
	})
}

func FuzzBody(f *testing.F) {
	for _, body := range passed {
		f.Add([]byte(body))
	}
	for _, bodies := range refused {
		for _, body := range bodies {
			f.Add([]byte(body[:min(len(body), 400)]))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, err := Body(body)
		valid := json.Valid(body) && utf8.Valid(body)
		var tree any
		_ = json.Unmarshal(body, &tree) // a number out of range leaves the rest decoded
		if err == nil && (!valid || reachesOut(tree, "", true)) || err != nil && valid && strings.Contains(err.Error(), "is not valid JSON, at byte") {
			t.Fatalf("%q: got %v", body, err)
		}
	})
}

func BenchmarkBody(b *testing.B) {
	turn := `{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_01","content":"` +
		strings.Repeat(`\tif (len > sizeof buf) return fail(\"too long\");\n`, 40) + `"}]}`
	for name, body := range map[string][]byte{
		"conversation": []byte(`{"messages":[` + strings.Repeat(turn+",", 500) + turn + `]}`),
		"image":        []byte(inMessage(`{"type":"image","source":{"type":"base64","data":"` + strings.Repeat("AbC9", 1<<18) + `"}}`)),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, err := Body(body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
