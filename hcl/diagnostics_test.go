package hcl

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRenderShowsEveryErrorInOrder(t *testing.T) {
	t.Chdir(folderOf(t, map[string]string{"a.hcl": "\uFEFFagents { memory = 4 }\r\nkata {\r\n  vcpus = 33\r\n}\r\n"}))
	_, diags := Load("a.hcl", testOptions)
	const want = `Error: Invalid agents.memory

  on a.hcl line 1, in agents:
   1: agents { memory = 4 }

4 has no unit: add one, as in "4MiB" or "4GiB".

Error: Invalid kata.vcpus

  on a.hcl line 3, in kata:
   3:   vcpus = 33

Write a whole number from 1 to 32.

`
	if got := rendered(t, diags); got != want {
		t.Errorf("got:\n%s", got)
	}
	var coloured strings.Builder
	if err := diags.Render(&coloured, true); err != nil || !strings.Contains(coloured.String(), "vcpus = \x1b[1;4m33\x1b[0m") {
		t.Errorf("got %q, %v", coloured.String(), err)
	}
}

func TestListAsJSON(t *testing.T) {
	t.Chdir(folderOf(t, map[string]string{"a.hcl": "kata { vcpus = 0 }"}))
	_, one := Load("a.hcl", testOptions)
	for want, diags := range map[string]Diagnostics{
		`[]`: {},
		`[{"severity":"error","summary":"Invalid kata.vcpus","detail":"Write a whole number from 1 to 32.","range":` +
			`{"filename":"a.hcl","start":{"line":1,"column":16,"byte":15},"end":{"line":1,"column":17,"byte":16}}}]`: one,
	} {
		if got, err := json.Marshal(diags.List()); string(got) != want {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestSecretsAreNotShown(t *testing.T) {
	for _, src := range []string{
		`credential "a" { key = "hunter2" }`,
		`credential "A" { api_key = "hunter2" }`,
		`credential "a" { kind = "api_key", secret = "hunter2" }`,
		"credential \"a\" {\ntoken = \"hunter2\n}",
		"credential \"a\" {\npassword = <<E\nhunter2\nE\n}",
		`API_KEY: hunter2`,
		`credential "a" { kind = "sk-ant-hunter2" }`,
		`kata { source = "https://me:hunter2@a.example/k" }`,
		`kata { source = "https://a.example/k?X-Amz-Signature=hunter2" }`,
		"locals { url = \"https://me:hunter2@a.example\" }\nkata { vcpus = local.url + 1 }",
	} {
		_, diags := loadText(t, src)
		listed, err := json.Marshal(diags.List())
		if text := rendered(t, diags) + string(listed); err != nil || !diags.HasErrors() || strings.Contains(text, "hunter2") {
			t.Errorf("%s\n%s %v", src, text, err)
		}
	}
}

func TestRenderIsSafeForATerminal(t *testing.T) {
	_, diags := loadText(t, "variable \"n\" { type = number }", "n=\x1b[2J"+strings.Repeat("x", 5000))
	if got := rendered(t, diags); strings.Contains(got, "\x1b") || len(got) > 1000 {
		t.Errorf("got %q", got)
	}
	_, diags = loadText(t, strings.Repeat("other {}\n", 103))
	if got := rendered(t, diags); strings.Count(got, "Error:") != 100 || !strings.Contains(got, "3 more") {
		t.Errorf("got %s", got)
	}
}
