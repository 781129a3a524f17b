package leaks

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// fileKind decides which rules a file gets.
type fileKind struct{ isUTF16, isSettings, isCompiled bool }

// names matches a file's name, in lower case.
type names struct{ whole, prefixes, suffixes []string }

func (n names) has(name string) bool {
	return slices.Contains(n.whole, name) ||
		slices.ContainsFunc(n.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(n.suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// No rule can tell a password or a binary key from other bytes, so in these files the name counts too.
var (
	// stores are made to hold secrets.
	stores = names{
		whole: []string{
			".netrc", "_netrc", ".git-credentials", ".pgpass", ".dockercfg", ".vault-token", "credentials.tfrc.json",
			"kubeconfig", "application_default_credentials.json",
		},
		prefixes: []string{".env.", ".env-", ".env_", ".claude.json"},
		suffixes: []string{".env", ".p12", ".pfx", ".ppk", ".jks", ".keytab", ".kubeconfig", ".tfstate", ".tfstate.backup"},
	}
	// toolSettings may hold a login, and often do not.
	toolSettings = names{whole: []string{".npmrc", ".pypirc", ".envrc", ".my.cnf", ".s3cfg", ".boto", ".terraformrc"}}
	// keyFiles share their names with documents and public keys.
	keyFiles = names{
		whole:    []string{"key.pem", "privkey.pem", "private.pem"},
		prefixes: []string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "ssh_host_"},
		suffixes: []string{".key", "-key.pem", "_key.pem", ".key.pem"},
	}
	// harmlessSuffixes are the suffixes that mark a public key or a template, whatever the rest of the name is.
	harmlessSuffixes = names{suffixes: []string{".pub", ".example", ".sample", ".template"}}

	settings = names{
		whole:    []string{"config", "credentials", "secrets", "token"},
		prefixes: []string{".env"},
		suffixes: []string{".env", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".cnf", ".properties", ".tfvars", ".sh"},
	}
)

var (
	loginLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[^#;\n]*(?:(?:auth|token|pass|secret|key)[\w-]*[ \t]*[=:][ \t"']*[^\s"'$]|://[^\s/]+@)`)
	})
	proseOrPublicKey = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\A\s*(?:-----BEGIN [A-Z ]*(?:PUBLIC KEY|CERTIFICATE)|(?:[A-Za-z][a-z]*[,.:]? +){5})`)
	})
)

// isSecretByName judges a file by its name and its first chunk.
func isSecretByName(name string, head []byte) bool {
	if !HasSecretName(name) {
		return false
	}
	name = strings.ToLower(name)
	head = bytes.TrimSpace(bytes.TrimLeft(head, "\ufeff\ufffd")) // the second stands for the bytes of UTF-16's mark
	switch {
	case len(head) == 0:
		return false
	case toolSettings.has(name):
		return loginLine().Match(head)
	case keyFiles.has(name):
		return !proseOrPublicKey().Match(head)
	}
	return true
}

func isSettings(name string) bool {
	name = strings.ToLower(name)
	isRC := path.Ext(name) == name && strings.HasSuffix(name, "rc")
	return isRC || settings.has(name)
}

// isCompiled reports whether a file starts as ELF, ar, Mach-O, a Java class or WebAssembly does.
func isCompiled(head []byte) bool {
	marks := []string{"\x7fELF", "!<arch>\n", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "\x00asm"}
	return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) })
}

// HasSecretName reports whether a file of that name may be a secret as a whole.
func HasSecretName(name string) bool {
	name = strings.ToLower(name)
	return !harmlessSuffixes.has(name) && (stores.has(name) || toolSettings.has(name) || keyFiles.has(name))
}
