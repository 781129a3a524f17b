package inputs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/paths"
)

// The names below are in lower case, and paths are put in lower case before they are matched.
var (
	// sealedFolders hold the model's credential and sbx's own keys, so allow_secrets does not open them.
	// /proc has every process's memory.
	sealedFolders = []string{paths.State, paths.Runtime, "/proc"}
	// hostFolders are refused with all that they hold.
	hostFolders = []string{
		paths.Config, "/run/secrets", "/run/credentials",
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
)

func liesIn(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return isWithin(folder, path) })
}

// isWithin reports whether a clean path is a folder, or lies below it.
func isWithin(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

// isCredential reports whether an absolute, clean path is in a login folder, or is one of the host's own secrets.
func isCredential(path string) bool {
	path = strings.ToLower(path)
	if liesIn(sealedFolders, path) || liesIn(hostFolders, path) {
		return true
	}
	names := strings.Split(path, "/")
	for i := 1; i < len(names); i++ {
		if slices.Contains(folderNames, names[i]) || slices.Contains(nestedNames[names[i-1]], names[i]) ||
			slices.Contains(homeNames, names[i]) && isHome(names[1:i]) {
			return true
		}
	}
	return false
}

func isHome(names []string) bool {
	return len(names) == 1 && names[0] == "root" || len(names) == 2 && names[0] == "home"
}

// credentialFault says how a path is a credential's, or leads to one. It is "" if neither is so.
func credentialFault(path string, mayLink bool) (fault string, isSealed bool) {
	var targets []string
	if mayLink {
		targets = linkTargets(path)
	}
	isSealed = liesIn(sealedFolders, path) || slices.ContainsFunc(targets, func(target string) bool { return liesIn(sealedFolders, target) })
	if isCredential(path) {
		return "is a credential path", isSealed
	}
	if i := slices.IndexFunc(targets, isCredential); i >= 0 {
		return fmt.Sprintf("leads to the credential path %q", targets[i]), isSealed
	}
	return "", false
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
