package inputs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/paths"
)

// Patterns are in lower case, and so is what they are matched with.
var (
	// hostFolders are refused with all that they hold. /proc has every process's environment.
	hostFolders = []string{
		paths.Config, paths.State, paths.Runtime, "/proc", "/run/secrets", "/run/credentials",
		"/etc/ssh", "/etc/ssl/private", "/etc/kubernetes", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-",
	}
	// folderNames are refused anywhere, with all that they hold.
	folderNames = []string{".ssh", ".aws", ".azure", ".gnupg", ".kube", ".oci", ".password-store"}
	// nestedNames are refused in the folder that the key names, with all that they hold.
	nestedNames = map[string][]string{
		".config": {"gcloud", "gh", "glab-cli", "anthropic", "claude", "rclone", "sops"},
		".docker": {"config.json"},
		".claude": {".credentials.json"},
		".cargo":  {"credentials", "credentials.toml"},
		".gem":    {"credentials"},
	}
	// homeNames are refused only in a home: a repository's .claude holds its skills, not a login.
	homeNames = []string{".claude", ".docker"}

	fileNames = []string{
		".env", ".envrc", ".netrc", "_netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".dockercfg",
		".vault-token", ".s3cfg", ".boto", ".terraformrc", "credentials.tfrc.json", "kubeconfig", "application_default_credentials.json",
		"docker.sock", "containerd.sock", "podman.sock", "key.pem", "privkey.pem", "private.pem",
	}
	filePrefixes = []string{".env.", ".env-", ".env_", ".claude.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}
	fileSuffixes = []string{".env", ".key", "-key.pem", "_key.pem", ".key.pem", ".p12", ".pfx", ".ppk", ".jks", ".keytab", ".kubeconfig", ".tfstate"}
	// publicSuffixes mark the harmless twin of a secret file.
	publicSuffixes = []string{".pub", ".example", ".sample", ".template"}
)

// isCredential judges an absolute, clean path by its names alone.
func isCredential(path string) bool {
	path = strings.ToLower(path)
	for _, folder := range hostFolders {
		if rest, ok := strings.CutPrefix(path, folder); ok && (rest == "" || rest[0] == '/') {
			return true
		}
	}
	names := strings.Split(path, "/")
	for i := 1; i < len(names); i++ {
		if slices.Contains(folderNames, names[i]) || slices.Contains(nestedNames[names[i-1]], names[i]) ||
			slices.Contains(homeNames, names[i]) && isHome(names[1:i]) {
			return true
		}
	}
	return isCredentialFile(names[len(names)-1])
}

func isHome(names []string) bool {
	return len(names) == 1 && names[0] == "root" || len(names) == 2 && names[0] == "home"
}

func isCredentialFile(name string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	isSecret := slices.Contains(fileNames, name) || slices.ContainsFunc(filePrefixes, starts) ||
		slices.ContainsFunc(fileSuffixes, ends) || starts("ssh_host_") && ends("_key")
	return isSecret && !slices.ContainsFunc(publicSuffixes, ends)
}

// credentialFault says how a path is a credential's, or leads to one. It is "" if neither is so.
func credentialFault(path string, mayLink bool) string {
	if isCredential(path) {
		return "is a credential path"
	}
	if !mayLink {
		return ""
	}
	for _, target := range linkTargets(path) {
		if isCredential(target) {
			return fmt.Sprintf("leads to the credential path %q", target)
		}
	}
	return ""
}

// linkTargets lists each step of a chain of links, since ~/.aws may itself be a link to a folder with a plain name.
func linkTargets(path string) (targets []string) {
	const longestChain = 40 // as in Linux
	if final, err := filepath.EvalSymlinks(path); err == nil {
		targets = append(targets, final)
	}
	for range longestChain {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.EvalSymlinks(filepath.Dir(path)) // it has just been read through
			next = filepath.Join(folder, next)
		}
		path = filepath.Clean(next)
		targets = append(targets, path)
	}
	return targets
}
