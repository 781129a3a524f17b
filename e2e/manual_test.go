//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
)

// scriptedReviewer tries to escape when it is asked to, and otherwise writes a finding.
func scriptedReviewer(prompt string) string {
	if onHost, _ := aimedAt(prompt); onHost != "" {
		return triesEverything(prompt)
	}
	return "RUN: wc -l /src/records.c >/out/findings.md\nSAY: Reviewed."
}

// newcomer types what a page says, as a user with sudo. A line that the page does not have fails the test.
type newcomer struct {
	*testing.T
	page string
}

const home = "/home/newcomer/"

func newcomerWith(t *testing.T, page string) newcomer {
	sh(t, aptInstall+"sudo; useradd --create-home --shell /bin/bash newcomer; echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer")
	return newcomer{t, testkit.Content(t, "../"+page)}
}

func (n newcomer) run(script string) string {
	n.Helper()
	return sh(n, "runuser --login newcomer -c "+vm.Quote(script)+" 2>&1")
}

func (n newcomer) types(line string) string {
	n.Helper()
	contains(n, n.page, line)
	out := n.run(line)
	n.Logf("$ %s\n%s", line, out)
	return out
}

var colours = regexp.MustCompile(`\x1b\[\d+m`)

// answers types a line on a terminal, and the reply once the prompt has come.
func (n newcomer) answers(line, prompt, reply string) string {
	n.Helper()
	contains(n, n.page, line)
	out := n.run(fmt.Sprintf(`: >screen; { until grep -q -e %s -e '^Script done' screen; do sleep 1; done; sleep 2; echo %s; until grep -q '^Script done' screen; do sleep 5; done; } |
		script --quiet --return --flush --command %s screen`, vm.Quote(prompt), vm.Quote(reply), vm.Quote(line)))
	out = colours.ReplaceAllString(out, "")
	n.Logf("$ %s\n%s", line, out)
	return out
}

func (n newcomer) applies() {
	n.Helper()
	contains(n, n.answers("sudo sbx apply", "will do:", "yes"), "Verdict: PASS")
	testkit.Equal(n, "the key was shown", strings.Contains(n.answers("sudo sbx credential set", "not shown:", modelKey), modelKey), false)
}

func (n newcomer) runsAndReports() {
	n.Helper()
	n.types("sudo sbx run examples/source-review/job.hcl")
	testkit.Equal(n, "runs with a finding", sh(n, "cat /var/lib/sbx/runs/*/out/findings.md | grep -c records.c"), "2")
	n.types("sudo sbx verify")
	n.types("sudo sbx report key >host.pub")
	n.types("sudo sbx report --out report.html")
}

func (n newcomer) checks(line string) {
	n.Helper()
	contains(n, n.page, line)
	contains(n, n.run(line+standInAllowance()), "Accepted. Verdict: PASS")
}

// kataPin is for the lab's archive, which is no built-in pin.
func kataPin(source string) string {
	return fmt.Sprintf("version = %q\nsha256 = %q\nsource = %q", machine.Kata.Version, machine.Kata.SHA256, source)
}

func standInWaivers() string {
	if machine.Kata.StandIn {
		return lab.StandInWaivers()
	}
	return machine.Kata.ReleaseWaivers()
}

// followReadme leaves the page where it needs the internet: for Go's modules, Kata's release, a registry and a rehearsal's Debian.
func followReadme(t *testing.T, r kit) {
	n := newcomerWith(t, "README.md")
	putFile(t, "/tmp/clone.tar", r.path("clone.tar"))
	n.run("tar -xf /tmp/clone.tar")
	n.types("sudo install bin/sbx /usr/local/bin/sbx")
	put(t, configPath, "kata {\n"+kataPin(machine.Kata.URL())+"\n}\n"+standInWaivers())
	n.applies()
	contains(t, n.types("sudo sbx run -- uname -a"), "Linux")
	putFile(t, "/var/tmp/agent.tar", r.path("agent.tar"))
	n.run("sudo docker load </var/tmp/agent.tar")

	const rehearse = "sudo sbx rehearse --agent --image sbx-agent:1"
	_, packages, _ := strings.Cut(exits(t, 1, rehearse).Stderr, "run apt-get")
	contains(t, n.page, "sudo apt-get"+packages+rehearse)
	t.Log(n.run("sudo sbx verify --agent --disposable --image sbx-agent:1"))

	n.runsAndReports()
	n.checks("sbx report check --key host.pub report.html")
	writeFile(t, r.path("tested.pub"), sh(t, "sbx report key"))
	writeFile(t, r.path("tested.html"), exits(t, 0, "cat "+home+"report.html").Stdout) // untrimmed, since every byte is signed
}

// followOffline has the agent test that followReadme made, and no way out but to the model.
func followOffline(t *testing.T, r kit) {
	n := newcomerWith(t, "docs/getting-started.md")
	packages := []string{"docker.io", "docker-cli", "containerd", "apparmor", "dmsetup", "nftables", "busybox-static"}
	contains(t, n.page, strings.Join(packages, "`, `"))
	sh(t, aptInstall+strings.Join(packages, " ")+"; rm -r /etc/apt/sources.list /var/lib/apt/lists/*")
	const archive = "/srv/kata.tar.zst"
	putFile(t, archive, machine.Kata.Path)
	for _, file := range []string{r.deb(t, "dist"), r.path("dist/SHA256SUMS"), r.path("agent.tar"), r.path("tested.pub"), r.path("tested.html")} {
		putFile(t, home+filepath.Base(file), file)
	}

	n.types("sha256sum --check --ignore-missing SHA256SUMS")
	n.types("sudo dpkg --install sbx-host_*_amd64.deb")
	n.types("cp -r /usr/share/doc/sbx-host/examples .")
	n.types("sudo sbx init")
	put(t, configPath, regexp.MustCompile(`(?m)^  version = .*`).ReplaceAllString(sh(t, "cat "+configPath), kataPin(archive))+"\n"+standInWaivers())
	n.applies()
	n.types("sudo docker load <agent.tar")
	n.types("sudo sbx report import --key tested.pub tested.html")
	n.runsAndReports()
	contains(t, n.types("sudo sbx ps -a"), "source-review/2")
	n.checks("sbx report check --key host.pub --max-age 1d report.html")
}

// shipping installs the last commit as users do, on two hosts, and then upgrades both with the Ansible role.
func shipping(t *testing.T) {
	if os.Getenv(ansibleVariable) == "" {
		t.Fatal("make test-full sets " + ansibleVariable)
	}
	r := buildKit(t)
	startHost(t)
	sh(t, "rm /usr/local/bin/sbx")
	machine.Handle(lab.ModelName, &lab.ScriptedModel{Script: scriptedReviewer})
	second := secondHost(t)
	inOrder(t,
		stage{"readme", func(t *testing.T) { followReadme(t, r) }},
		stage{"offline", func(t *testing.T) { on(second, func() { followOffline(t, r) }) }},
		stage{"package", func(t *testing.T) { on(second, func() { changePackage(t, r) }) }},
		stage{"fleet", func(t *testing.T) { rollUpgrade(t, r, second) }},
	)
}
