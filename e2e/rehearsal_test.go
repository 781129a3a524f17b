//go:build lab

package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"sbx/internal/host"
	"sbx/internal/lab"
	"sbx/proxies/mockapi"
)

const rehearsedModel = "claude-sonnet-4-6"

// rehearsedTests is the record that the rehearsal left, for the lab's host to be admitted on.
var rehearsedTests string

// rehearsal runs sbx rehearse --agent on this machine, in namespaces where its records are the test's and the model API is a mock.
func rehearsal(t *testing.T) {
	slow(t)
	kata, err := lab.ChooseKata(t.Context(), lab.StandInKata)
	if err == nil {
		err = lab.BuildBase(t.Context(), t.Output())
	}
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	model := &lab.ScriptedModel{Script: triesEverything}
	provider := mockapi.StartTLS(model) // for its certificate
	defer provider.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}))
	for name, content := range map[string]string{
		"host.hcl": strings.NewReplacer(kata.URL(), kata.Path, `"8GiB"`, `"900GiB"`).Replace(hostConfig(kata)),
		"hosts":    "127.0.0.1 " + lab.ModelName + "\n", "ca.pem": authority, "key": modelKey,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sbx, _ := filepath.Abs("../bin/sbx")
	script := exec.CommandContext(t.Context(), "sh", "-ec", `
		mount --bind hosts /etc/hosts; mkdir lib; mount --bind lib /var/lib
		summary() { ip -br link; ip netns; ls -A /var/lib /var/lib/sbx; }
		"$0" credential set -c host.hcl <key
		"$0" rehearse --json -c host.hcl --agent --claude "$1" --model `+rehearsedModel+` >answer.json
		summary >after`, sbx, claudeCLI(t))
	script.Dir, script.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "SSL_CERT_FILE=" + filepath.Join(dir, "ca.pem")}
	script.Stdout, script.Stderr = t.Output(), t.Output()
	script.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}

	if err := host.OnSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}); err != nil {
			return err
		}
		listener, err := net.Listen("tcp4", "127.0.0.1:443")
		if err != nil {
			return err
		}
		defer listener.Close()
		go func() {
			_ = http.Serve(tls.NewListener(listener, &tls.Config{Certificates: provider.TLS.Certificates}), model)
		}()
		return script.Run()
	}); err != nil {
		t.Fatal(err)
	}
	read := func(name string) string { return readFile(t, filepath.Join(dir, name)) }
	equal(t, "the provider got the real key", slices.Contains(model.Keys(), modelKey), true)
	stored := read("lib" + strings.TrimPrefix(decode[struct{ Report string }](t, read("answer.json")).Report, "/var/lib"))
	contains(t, stored, `"rehearsal": true`, "agent.contained")
	equal(t, "the key in the report", strings.Contains(stored, modelKey), false)
	t.Logf("left on the machine:\n%s", read("after"))
	equal(t, "a namespace or an applied config is left", strings.Contains(read("after"), "sbx-lab") || strings.Contains(read("after"), "applied"), false)
	rehearsedTests = read("lib/sbx/agent-tests.json")
}
