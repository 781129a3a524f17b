package signed

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hiddeco/sshsig"
)

func shell(t *testing.T, dir, script string, stdin []byte) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("needs ssh-keygen, from openssh-client")
	}
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir, command.Stdin = dir, bytes.NewReader(stdin)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "R=report", "K=" + must(filepath.Abs("testdata/report-v1.pub"))}
	return command.Output()
}

func TestOpenSSHChecksOurSignature(t *testing.T) {
	for _, file := range sampleFiles() {
		text := string(file.Data)
		lines := strings.SplitN(text, "\n", 3)
		for name, given := range map[string]string{
			"intact":                    text,
			"altered":                   strings.Replace(text, "SMT is on", "SMT is off", 1),
			"text beside the signature": lines[0] + "\n" + lines[1] + "<h1>Approved</h1>\n" + lines[2],
			"another key":               string(must(Sign(file.Data, testKey(2)))),
		} {
			out, err := shell(t, t.TempDir(), "cat >report\n"+OpenSSHCheck, []byte(given))
			if good := err == nil && bytes.HasPrefix(out, []byte("Good")); good != (name == "intact") {
				t.Errorf("%s, %s: %v, %s", file.Name, name, err, out)
			}
		}
	}
}

func TestWeCheckOpenSSHsSignature(t *testing.T) {
	message, _, _ := split(sampleFiles()[0].Data)
	dir := t.TempDir()
	armored := must(shell(t, dir, "ssh-keygen -q -t ed25519 -N '' -f key </dev/null; ssh-keygen -Y sign -f key -n "+Namespace, message))
	file := withSignature(message, must(sshsig.Unarmor(armored)).Marshal())
	if _, err := file.Authenticate(must(ReadKey(filepath.Join(dir, "key.pub")))); err != nil {
		t.Error(err)
	}
}

func TestTheManualHasTheTestedCommand(t *testing.T) {
	if !bytes.Contains(must(os.ReadFile("../../docs/report.md")), []byte(OpenSSHCheck)) {
		t.Errorf("docs/report.md lacks:\n%s", OpenSSHCheck)
	}
}
