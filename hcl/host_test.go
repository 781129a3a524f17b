package hcl

import (
	"reflect"
	"strings"
	"testing"

	"sbx/internal/config"
)

func TestHostErrors(t *testing.T) {
	longScope := `scope "` + strings.Repeat("a", 64) + `" { allow = [] }`
	wantErrors(t, map[string]string{
		`katta {}`:                                         `Did you mean "kata"?`,
		`kata { vcpu = 1 }`:                                `Did you mean "vcpus"?`,
		`job "a" { image = "b" }`:                          "its own file",
		`kata { memory = 4096 }`:                           `has no unit: add one, as in "4096MiB"`,
		`kata { memory = "4096" }`:                         "has no unit",
		`kata { memory = "4m" }`:                           "at least 256MiB",
		`kata { memory = "" }`:                             "empty",
		`kata { vcpus = 0 }`:                               "from 1 to 32",
		`kata { vcpus = 33 }`:                              "from 1 to 32",
		`kata { vcpus = 1.5 }`:                             "whole number",
		`kata { vcpus = "many" }`:                          "whole number",
		`kata { version = "3.9.0" }`:                       "older than 4.0.0",
		`kata { version = "4.1.0" }`:                       "Missing kata.sha256",
		"kata {\nversion = \"4.1.0\"\nsha256 = \"abc\"\n}": "64 hex digits",
		`kata { source = "http://a.example/k" }`:           "not an https URL",
		`kata { source = "https:/a.example/k" }`:           "not an https URL",
		`kata { source = "https://u@a.example/k" }`:        "holds credentials",
		`kata { source = "https://a.example/k?token=1" }`:  "holds credentials",
		`kata { source = "~/k" }`:                          "whole path",

		`docker { version = 26.10 }`:    "in quotes",
		`docker { version = "latest" }`: "not a package version",

		`storage { device = "/dev/../etc" }`:                      "not under /dev",
		`storage { volume_group = "-f" }`:                         "not the name",
		"storage {\ndevice = \"/dev/a\"\nvolume_group = \"b\"\n}": "not both",
		"storage {\ndevice = \"/dev/a\"\nsize = \"9g\"\n}":        "whole device",
		"storage {\ncontainer_disk = \"10g\"\nsize = \"9g\"\n}":   "does not fit",

		`network { subnet = "10.0.0.0" }`:     "not an IPv4 subnet",
		`network { subnet = "fd00::/24" }`:    "not an IPv4 subnet",
		`network { subnet = "10.0.0.0/15" }`:  "/16 to /27",
		`network { subnet = "10.0.0.0/28" }`:  "/16 to /27",
		`network { subnet = "192.0.2.0/24" }`: "not private",
		`network { subnet = "10.0.0.1/24" }`:  `write "10.0.0.0/24"`,

		longScope:                               "Invalid scope name",
		`scope "Acme" { allow = [] }`:           "Invalid scope name",
		`scope "a" {}`:                          "needs allow",
		`scope "a" { allow = "a.example:443" }`: "list of strings",
		`scope "a" { allow = [null] }`:          "Entry 1 must be a string",
		`scope "a" { allow = [["a"]] }`:         "Entry 1 must be a string",
		`scope "a" { allow = ["*"] }`:           "Invalid entry",

		`credential "../a" {}`:                   "Invalid credential name",
		`credential "a" { kind = "other" }`:      "not a kind",
		`credential "vertex" { kind = "oauth" }`: "ambiguous",
		`credential "bedrock" {}`:                "Missing credential.region",
		`credential "bedrock" { region = 1 }`:    "in quotes",
		`credential "a" { models = [] }`:         "every model",
		`credential "a" { models = ["sonnet"] }`: "is an alias",
		`credential "a" { token = unquoted }`:    "sbx credential set",

		`waiver "host.smt" { reason = "r" }`:                                 "needs expires",
		`waiver "host.smt" { expires = "2028-01-01" }`:                       "needs reason",
		"waiver \"host.smt\" {\nreason = \" \"\nexpires = \"2028-01-01\"\n}": "say why",
		"waiver \"host.smt\" {\nreason = \"r\"\nexpires = 2028-01-01\n}":     "in quotes",
		"waiver \"host.smt\" {\nreason = \"r\"\nexpires = \"01/02/2028\"\n}": "YYYY-MM-DD",
		"waiver \"host.smp\" {\nreason = \"r\"\nexpires = \"2028-01-01\"\n}": `Did you mean "host.smt"?`,
	})
}

func TestPinsAreByArch(t *testing.T) {
	dir := folderOf(t, map[string]string{"a.hcl": `kata { version = "4.4.0" }`})
	_, diags := Load(dir, testOptions)
	wantSilence(t, diags)
	_, diags = Load(dir, Options{Machine: config.Machine{Arch: "arm64"}})
	wantOneError(t, diags, "kata-go-static-4.4.0-arm64.tar.zst")
}

func TestAFlawedReleaseNeedsItsDigestWrittenOut(t *testing.T) {
	for _, version := range []string{"4.0.0", "4.2.0"} {
		_, diags := loadText(t, `kata { version = "`+version+`" }`)
		wantOneError(t, diags, "waive kata.advisories")
	}
	_, diags := loadText(t, "kata {\nversion = \"4.2.0\"\nsha256 = \""+strings.Repeat("ab", 32)+"\"\n}")
	wantSilence(t, diags)
}

func TestAWaiverLastsAYearAndOneOfTheBoundary30Days(t *testing.T) {
	for block, latest := range map[[2]string]string{
		{"host.smt", "2028-06-30"}: "", {"host.smt", "2028-07-01"}: "2028-06-30", {"escape.agent", "2028-06-30"}: "",
		{"escape.kernel", "2027-07-30"}: "", {"escape.kernel", "2027-07-31"}: "2027-07-30", {"escape.kernel", "9999-01-01"}: "2027-07-30",
	} {
		dir := folderOf(t, map[string]string{"a.hcl": "waiver \"" + block[0] + "\" {\nreason = \"r\"\nexpires = \"" + block[1] + "\"\n}"})
		if _, diags := Load(dir, Options{Now: testOptions.Now}); latest == "" {
			wantSilence(t, diags)
		} else {
			wantOneError(t, diags, latest)
		}
	}
}

func TestExpiredWaiverWarns(t *testing.T) {
	dir := folderOf(t, map[string]string{"a.hcl": "waiver \"any.id\" {\nreason = \"r\"\nexpires = \"2027-06-29\"\n}"})
	got, diags := Load(dir, Options{Now: testOptions.Now})
	if list := diags.List(); len(list) != 1 || list[0].Severity != "warning" || len(got.Waivers) != 1 {
		t.Errorf("got %+v, %+v", got, list)
	}
}

func TestScopeErrorPointsAtItsEntry(t *testing.T) {
	_, diags := loadText(t, "scope \"a\" {\nallow = [\n\"a.example:443\",\n  \"api.anthropic.com:443\",\n]\n}")
	wantOneError(t, diags, "api.anthropic.com")
	if at := diags.List()[0].Range.Start; at.Line != 4 || at.Column != 3 {
		t.Errorf("it points at %+v", at)
	}
}

func TestEveryCredentialFieldIsAnAttribute(t *testing.T) {
	for field := range reflect.TypeFor[config.Credential]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, diags := loadText(t, `credential "a" { `+key+` = null }`); diags.HasErrors() != (key == "name") {
			t.Errorf("%s: %s", key, rendered(t, diags))
		}
	}
}
