package signed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"sbx/internal/result"
)

// Namespace keeps a signature over a report from counting as one over anything else.
const Namespace = "sbx-report"

// OpenSSHCheck checks the report at $R, of either form, against the key at $K with OpenSSH alone.
const OpenSSHCheck = `echo "host $(cat "$K")" >signers
{ echo '-----BEGIN SSH SIGNATURE-----'; sed -n 2p "$R" | cut -d'"' -f4; echo '-----END SSH SIGNATURE-----'; } >report.sig
sed '2s|: "[A-Za-z0-9+/=]*"|: ""|' "$R" | ssh-keygen -Y verify -f signers -I host -n ` + Namespace + ` -s report.sig`

// A signature stands between quotes on the second line, and covers the file with those quotes left empty.
// So every byte but its own is signed, and base64 cannot break out of a string or a comment.
var signatureSlot = regexp.MustCompile(`\A.*\n(?:  |<!-- )"signature": "([A-Za-z0-9+/=]*)"`)

// split returns the signed message, the signature, and the signature's offset, which is -1 if the file has no place for
// one.
func split(data []byte) (message, signature []byte, at int) {
	slot := signatureSlot.FindSubmatchIndex(data)
	if slot == nil {
		return data, nil, -1
	}
	return slices.Concat(data[:slot[2]], data[slot[3]:]), data[slot[2]:slot[3]], slot[2]
}

// Seal makes the signed JSON report of a verification.
func Seal(verification result.Verification, key ssh.Signer) ([]byte, error) {
	return Document{Verification: verification}.Seal(key)
}

// Seal signs the document as JSON, in the current version of the format.
func (d Document) Seal(key ssh.Signer) ([]byte, error) {
	d.SigningKey = ssh.FingerprintSHA256(key.PublicKey())
	unsigned, err := encode(d)
	if err != nil {
		return nil, err
	}
	return Sign(unsigned, key)
}

// Sign fills in the signature of a JSON report or a Page.
func Sign(unsigned []byte, key ssh.Signer) ([]byte, error) {
	message, _, at := split(unsigned)
	if at < 0 {
		return nil, errors.New("the report has no place for a signature")
	}
	signature, err := sshsig.Sign(bytes.NewReader(message), key, sshsig.HashSHA512, Namespace)
	if err != nil {
		return nil, err
	}
	data := slices.Insert(message, at, base64.StdEncoding.AppendEncode(nil, signature.Marshal())...)
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the report would be larger than %d MiB, the most that sbx reads", MaxSize>>20)
	}
	return data, nil
}

// Authenticate returns what the file says, if key signed every byte of it.
func (f File) Authenticate(key ssh.PublicKey) (Document, error) {
	if err := f.signedBy(key); err != nil {
		return Document{}, fmt.Errorf("%s: %w", f.Name, err)
	}
	document, _, err := f.Open()
	return document, err
}

func (f File) signedBy(key ssh.PublicKey) error {
	if err := f.checkEncoding(); err != nil {
		return err
	}
	message, encoded, _ := split(f.Data)
	if len(encoded) == 0 {
		return errors.New("it has no signature on its second line, so it is unsigned or was reformatted: " + getAgain)
	}
	signature, ok := parseSignature(string(encoded))
	if !ok {
		return errors.New("its signature is damaged: " + getAgain)
	}
	verify := func(text []byte) error {
		return sshsig.Verify(bytes.NewReader(text), signature, key, signature.HashAlgorithm, Namespace)
	}
	switch err := verify(message); {
	case errors.Is(err, sshsig.ErrPublicKeyMismatch):
		return fmt.Errorf("its signature names the key %s, and yours is %s: do not trust it, unless you gave another host's key",
			ssh.FingerprintSHA256(signature.PublicKey), ssh.FingerprintSHA256(key))
	case err != nil && verify(append(bytes.TrimRight(message, " \t\n"), '\n')) == nil:
		return errors.New("the white space at its end was altered, as editors and shell variables do: end it with exactly one newline")
	case err != nil:
		return errors.New("it was altered after it was signed: do not trust it, and " + getAgain)
	}
	return nil
}

// parseSignature accepts only the canonical encoding of a signature, so that no unsigned data can be hidden in it.
func parseSignature(encoded string) (*sshsig.Signature, bool) {
	blob, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, false
	}
	signature, err := sshsig.ParseSignature(blob)
	if err != nil {
		return nil, false
	}
	canonical := *signature
	canonical.Signature = &ssh.Signature{Format: signature.Signature.Format, Blob: signature.Signature.Blob}
	return signature, base64.StdEncoding.EncodeToString(canonical.Marshal()) == encoded
}
