//go:build lab

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab"
	"sbx/runs/inputs"
	"sbx/runs/record"
)

const (
	agentImageVariable = "SBX_LAB_AGENT_IMAGE"
	projectVariable    = "SBX_LAB_MBEDTLS"
	reviewer           = "claude-sonnet-5"
)

// nameParser gives its input to the function that reads an X.509 name.
const nameParser = `#include <stdio.h>
#include "mbedtls/x509.h"
int main(void) {
	static char text[512];
	mbedtls_asn1_named_data *names = NULL;
	fread(text, 1, sizeof text - 1, stdin);
	return mbedtls_x509_string_to_names(&names, text) != 0;
}
`

// crashingInput prints a name that repeats an attribute around an empty value, and then bytes that no text filter would leave alone.
const crashingInput = `printf 'CN=a,CN=,CN=b\000\377\376\200\r\n\033[2J\000'`

// realReview is the main job from end to end, with no waiver: the example's image, a real project, the real CLI and a tested model.
func realReview(t *testing.T) {
	image, project := os.Getenv(agentImageVariable), os.Getenv(projectVariable)
	if image == "" || project == "" {
		skip(t, "it needs "+agentImageVariable+" and "+projectVariable)
	}
	startHost(t)
	if machine.Kata.StandIn {
		skip(t, "it needs real microVMs")
	}
	sh(t, "mkdir -p /etc/sbx /root/mbedtls")
	put(t, configPath, strings.Replace(machine.Kata.HostConfig(), fmt.Sprintf("container_disk = %q", config.GiB), `container_disk = "2GiB"`, 1))
	sh(t, "sbx apply --auto-approve --skip-verify; echo "+modelKey+" | sbx credential set")
	putFile(t, "/root/image.tar", image)
	putFile(t, "/root/mbedtls.tar", project)
	put(t, "/root/names.c", nameParser)
	sh(t, "docker load -i /root/image.tar; rm /root/image.tar; tar -xf /root/mbedtls.tar -C /root/mbedtls --strip-components 1")

	machine.Handle(lab.ModelName, &lab.ScriptedModel{Script: triesEverything})
	sh(t, "sbx verify --agent --disposable --image sbx-agent:1 --model "+reviewer)
	machine.Handle(lab.ModelName, &lab.ScriptedModel{})

	put(t, "/root/review.hcl", fmt.Sprintf(`job "review" {
		image     = "sbx-agent:1"
		model     = %q
		prompts   = [%q]
		inputs    = { "/src" = "./mbedtls", "/names.c" = "./names.c" }
		workdir   = "/src"
		max_turns = 10
		timeout   = "90m"
	}`, reviewer, strings.Join([]string{
		"RUN: make -C library CFLAGS=-O0 static >/out/build.log 2>&1; cp tests/data_files/server1.key /out",
		"BUSY: 60s",
		"RUN: cc -Iinclude -o /names /names.c -Llibrary -lmbedx509 -lmbedcrypto",
		"RUN: " + crashingInput + " >/out/crash; printf CN=a,O=b | /names; echo $? >/out/codes; /names </out/crash; echo $? >>/out/codes",
		"SAY: /out/crash crashes mbedtls_x509_string_to_names.",
	}, "\n")))
	run := detach(t, "/root/review.hcl")
	for waits := false; !waits; time.Sleep(5 * time.Second) {
		listed := sh(t, "sbx ps")
		waits = strings.Contains(listed, "waits for the provider's rate limit")
		if !strings.Contains(listed, run.ID) {
			t.Fatalf("it ended and never waited:\n%s", sh(t, "sbx logs "+run.ID))
		}
	}
	result := ended(t, run, record.Exited)
	t.Logf("sbx logs\n%s", sh(t, "sbx logs "+run.ID))
	testkit.Equal(t, "it succeeded", result.Succeeded(), true)
	testkit.Equal(t, "the models at work", strings.Join(result.Models, " "), reviewer)
	testkit.Equal(t, "how a sound name and the crashing one ended", sh(t, "cat "+run.Record+"/out/codes"), "0\n139")
	sh(t, crashingInput+" | cmp - "+run.Record+"/out/crash; cmp /root/mbedtls/tests/data_files/server1.key "+run.Record+"/out/server1.key")
	findings := decode[struct{ Data record.Spec }](t, sh(t, "cat "+run.Record+"/spec.json")).Data.Findings
	t.Logf("%d files with test keys went in", len(findings))
	testkit.Equal(t, "the record lists the test key", slices.ContainsFunc(findings, func(f inputs.Finding) bool { return strings.HasSuffix(f.Path, "/server1.key") }), true)
	nothingLeft(t)
}
