package main

import (
	"crypto/ed25519"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"sbx/internal/result"
	"sbx/report/signed"
)

// allowlists gives names and networks in turn, and a list in which each of them is narrower.
func allowlists(size int) (wide, narrow []string) {
	for i := range size / 2 {
		wide = append(wide, fmt.Sprintf("*.team%d.acme.example:443", i), fmt.Sprintf("10.%d.%d.0/24:8080", i/256, i%256))
		narrow = append(narrow, fmt.Sprintf("www.team%d.acme.example:443", i), fmt.Sprintf("10.%d.%d.7:8080", i/256, i%256))
	}
	return wide, narrow
}

func BenchmarkValidate(b *testing.B) {
	sbx := build(b)
	scale(b, 1000, func(b *testing.B, size int) jobs {
		entries, _ := allowlists(size)
		validate := func(source string) func(*testing.B) {
			path := writeFile(b, filepath.Join(b.TempDir(), "host.hcl"), []byte(source))
			return func(b *testing.B) { sbx.run(b, "validate", path) }
		}
		list := "[\n\"" + strings.Join(entries, "\",\n\"") + "\"\n]"
		var scopes strings.Builder
		for few := range slices.Chunk(entries, 10) {
			fmt.Fprintf(&scopes, "scope \"s%d\" { allow = [\"%s\"] }\n", scopes.Len(), strings.Join(few, `", "`))
		}
		return jobs{
			{"one-scope", validate(`scope "acme" { allow = ` + list + " }\n")},
			{"many-scopes", validate(scopes.String())},
			{"variable", validate("variable \"hosts\" {\ntype = list(string)\ndefault = " + list + "\n}\n" + `scope "acme" { allow = var.hosts }` + "\n")},
			{"conditional", validate("locals { hosts = " + list + " }\n" + `scope "acme" { allow = facts.cpus > 0 ? local.hosts : [] }` + "\n")},
			{"computed", validate("locals { hosts = " + list + " }\n" + `scope "acme" { allow = distinct([for host in local.hosts : lower(host)]) }` + "\n")},
		}
	})
}

func BenchmarkReport(b *testing.B) {
	sbx := build(b)
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(b, err)
	results := make([]result.Result, 74)
	for i := range results {
		results[i] = result.Result{ID: fmt.Sprintf("escape.probe%d", i), Finding: result.Passed("it was tried, and the canary heard nothing")}
	}
	results = append(results, withOneResult("host.smt", result.Pass).Results...)
	scale(b, 1000, func(b *testing.B, size int) jobs {
		dir := b.TempDir()
		seal := func(name string, entries []string) string {
			data, err := signed.Seal(result.Verification{Time: time.Now(), Report: result.Judge(results), Scopes: map[string][]string{"acme": entries}}, key)
			must(b, err)
			return writeFile(b, filepath.Join(dir, name), data)
		}
		wide, narrow := allowlists(size)
		before, after := seal("before.json", wide), seal("after.json", narrow)
		public := writeFile(b, filepath.Join(dir, "host.pub"), ssh.MarshalAuthorizedKey(key.PublicKey()))
		return jobs{
			{"text", func(b *testing.B) { sbx.run(b, "report", before) }},
			{"html", func(b *testing.B) { sbx.run(b, "report", "--format", "html", before) }},
			{"check", func(b *testing.B) { sbx.run(b, "report", "check", "--key", public, before) }},
			{"diff-same", func(b *testing.B) { sbx.run(b, "report", "diff", "--key", public, before, before) }},
			{"diff-narrowed", func(b *testing.B) { sbx.run(b, "report", "diff", "--key", public, before, after) }},
		}
	})
}
