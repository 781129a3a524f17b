package signed

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxKeySize = 64 << 10
	getKey     = "use the line that sbx report key prints on the host"
)

// ReadKey reads the key that a reviewer has pinned: a .pub file, or one line of an allowed_signers file.
func ReadKey(path string) (ssh.PublicKey, error) {
	data, err := readAtMost(path, maxKeySize)
	if err != nil {
		return nil, err
	}
	key, err := parseKey(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func parseKey(data []byte) (ssh.PublicKey, error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		return nil, errors.New("it is a private key, which should never leave the host: " + getKey)
	}
	var keys []ssh.PublicKey
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, err := parseKeyLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d %w: %s", i+1, err, getKey)
		}
		keys = append(keys, key)
	}
	// With several, any one of those hosts could sign a report in the name of another.
	if len(keys) != 1 {
		return nil, fmt.Errorf("it holds %d keys, and must hold this host's alone: %s", len(keys), getKey)
	}
	return keys[0], nil
}

func parseKeyLine(line string) (ssh.PublicKey, error) {
	key, _, principals, _, err := ssh.ParseAuthorizedKey([]byte(line))
	var options []string
	if err != nil || len(principals) > 0 {
		// An allowed_signers line is an authorized_keys line with its principals in front.
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(strings.TrimPrefix(line, strings.Fields(line)[0])))
	}
	if err != nil {
		return nil, errors.New("is not an OpenSSH public key")
	}
	if key.Type() != ssh.KeyAlgoED25519 {
		return nil, fmt.Errorf("is a key of type %s, and sbx signs with %s", key.Type(), ssh.KeyAlgoED25519)
	}
	for _, option := range options {
		// Ignoring a limit such as valid-before would trust a key that its owner has retired.
		namespaces, isList := strings.CutPrefix(option, "namespaces=")
		if !isList || strings.Contains(namespaces, "!") || !slices.Contains(strings.Split(strings.Trim(namespaces, `"`), ","), Namespace) {
			return nil, fmt.Errorf("limits the key with %s, and sbx honours only namespaces=%q", option, Namespace)
		}
	}
	return key, nil
}
