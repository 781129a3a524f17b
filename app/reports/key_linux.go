package reports

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"sbx/internal/host"
)

// signingKey makes the key on first use, and puts its public half beside it. The caller holds the store's lock.
func (s store) signingKey() (ssh.Signer, error) {
	info, err := os.Stat(s.keyPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.makeKey()
	case err == nil && info.Mode().Perm()&0o077 != 0:
		err = fmt.Errorf("%s is open to other users, who could forge reports: remove it to have a new key made, or chmod it to 600", s.keyPath)
	}
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(s.keyPath)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(data)
	if err != nil || key.PublicKey().Type() != ssh.KeyAlgoED25519 {
		// Never replaced unasked: reviewers have pinned it.
		return nil, fmt.Errorf("%s is not an Ed25519 key without a passphrase: restore it, or remove it and give reviewers the new key", s.keyPath)
	}
	return key, host.WriteFile(s.keyPath+".pub", strings.NewReader(describeKey(key).PublicKey+"\n"), 0o644)
}

func (s store) makeKey() error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, keyComment)
	if err != nil {
		return err
	}
	return host.WriteFile(s.keyPath, bytes.NewReader(pem.EncodeToMemory(block)), 0o600)
}

const keyComment = "sbx-report"

func describeKey(key ssh.Signer) PublicKey {
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	return PublicKey{line + " " + keyComment, ssh.FingerprintSHA256(key.PublicKey())}
}

// key is signingKey for a caller that does not hold the store's lock.
func (s store) key() (ssh.Signer, error) {
	unlock, err := s.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.signingKey()
}

func (s store) publicKey() (PublicKey, error) {
	key, err := s.key()
	if err != nil {
		return PublicKey{}, err
	}
	return describeKey(key), nil
}
