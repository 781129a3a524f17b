package config

import (
	"fmt"
	"regexp"
	"strings"
)

// The Kata releases that sbx installs.
const (
	DefaultKataVersion = "4.3.1"
	OldestKataVersion  = "4.0.0"
	// OldestSoundKata is the first whose Firecracker has no published flaw that a guest can reach. No earlier one has a built-in pin.
	OldestSoundKata = "4.3.0"
)

type kataBuild struct{ version, arch string }

// kataPins holds the built-in digests. They were not taken from upstream directly: docs/config.md says how to compare
// one with upstream's.
var kataPins = map[kataBuild]string{
	{"4.3.1", "amd64"}: "66b35b06f6b41b56f8606ddf3ed3e5660b0971d1e309d903457c4056a0b9eff0",
	{"4.3.1", "arm64"}: "2ff9b77869a902405c5d5b65fb38a5e93a18ae29e5e8891181e3a097f110741a",
	{"4.4.0", "amd64"}: "240723fd052e538acf2c95a0126abda77d41078702a65783ebc2967f4829a0d6",
}

var (
	kataVersionPattern = regexp.MustCompile(`^v?((?:0|[1-9]\d*)(?:\.(?:0|[1-9]\d*)){2}(?:-[a-z0-9]+(?:\.[a-z0-9]+)*)?)$`)
	sha256Pattern      = regexp.MustCompile(`^(?:sha256:)?([0-9a-f]{64})$`)
)

// ParseKataVersion returns a supported release's version without its "v".
func ParseKataVersion(text string) (string, error) {
	match := kataVersionPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return "", fmt.Errorf("%q is not a Kata version: write all three numbers, such as %q", text, DefaultKataVersion)
	}
	if CompareVersions(match[1], OldestKataVersion) < 0 {
		return "", fmt.Errorf("version %s is older than %s, the oldest Kata that sbx supports: use %q", match[1], OldestKataVersion, DefaultKataVersion)
	}
	return match[1], nil
}

// ParseSHA256 returns a digest as 64 lower-case hex digits, without "sha256:".
func ParseSHA256(text string) (string, error) {
	match := sha256Pattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return "", fmt.Errorf("%q is not a SHA-256 digest: write the 64 hex digits that sha256sum prints", text)
	}
	return match[1], nil
}

// KataPin returns the built-in digest of a release's archive, or an error that says where to find one.
func KataPin(version, arch string) (string, error) {
	if CompareVersions(version, OldestSoundKata) < 0 {
		return "", fmt.Errorf("sbx has no built-in digest for Kata %s, whose Firecracker has a published flaw: set kata.version to %q. "+
			"To stay on it, set kata.sha256 to the digest that the release lists for %s, and waive kata.advisories",
			version, DefaultKataVersion, KataAsset(version, arch))
	}
	digest, ok := kataPins[kataBuild{version, arch}]
	if !ok {
		return "", fmt.Errorf("sbx has no built-in digest for Kata %s on %s: set kata.sha256 to the digest that the release lists for %s",
			version, arch, KataAsset(version, arch))
	}
	return digest, nil
}

// KataAsset names the archive of a release that holds the Go shim and Firecracker.
func KataAsset(version, arch string) string {
	name := "kata-go-static"
	if CompareVersions(version, "4.1.0") < 0 {
		name = "kata-static"
	}
	return fmt.Sprintf("%s-%s-%s.tar.zst", name, version, arch)
}

// KataURL is where upstream publishes KataAsset.
func KataURL(version, arch string) string {
	return "https://github.com/kata-containers/kata-containers/releases/download/" + version + "/" + KataAsset(version, arch)
}
