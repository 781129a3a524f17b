package hostcheck

import (
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const (
	vulnerabilitiesDir = paths.CPUs + "/vulnerabilities"
	kernelCommandLine  = paths.Processes + "/cmdline"
)

// hostOnlyFlaws lists the flaws that cannot cross a VM's boundary, according to the kernel's table of attack vectors.
// Any other flaw is assumed to cross it, so one that is newer than sbx fails.
var hostOnlyFlaws = []string{"meltdown", "spectre_v1", "spec_store_bypass", "old_microcode"}

// openPhrases are the kernel's ways of saying that a mitigation is off, in lower case.
var openPhrases = []string{
	"vulnerable",
	"but not bhb",          // arm64
	"ibpb: disabled",       // the branch predictor is not cleared between two guests
	"user/kernel boundary", // the mitigation does not cover the VM's boundary
}

// withoutHostOnly removes from a flaw's state the weaknesses that need a sibling thread, or code that already runs on the host.
var withoutHostOnly = strings.NewReplacer(
	", SMT vulnerable", "", "SMT vulnerable", "", ", SMT disabled", "",
	"Vulnerable, KVM: Not affected", "", "Vulnerable, KVM: SW loop", "",
	"Vulnerable: eIBRS with unprivileged eBPF", "", "Vulnerable: eIBRS+LFENCE with unprivileged eBPF and SMT", "", "Vulnerable: Unprivileged eBPF enabled", "",
	" - vulnerable module loaded", "",
)

func checkMitigations(v *host.View) (result.Finding, error) {
	arguments, err := kernelArguments(v)
	if err != nil {
		return result.Finding{}, err
	}
	flaws, err := host.Folders.Get(v, vulnerabilitiesDir)
	if err != nil {
		return result.Finding{}, err
	}
	var failures, warnings []string
	if turnsMitigationsOff(arguments) {
		failures = append(failures, "the kernel was booted with mitigations=off")
	}
	if len(flaws) == 0 {
		failures = append(failures, "the kernel reports nothing in "+vulnerabilitiesDir)
	}
	for _, flaw := range flaws {
		state, err := host.Files.Get(v, vulnerabilitiesDir+"/"+flaw)
		if err != nil {
			return result.Finding{}, err
		}
		toGuests, toAnyone := openClause(withoutHostOnly.Replace(state.Text())), openClause(state.Text())
		switch {
		case toGuests != "" && !slices.Contains(hostOnlyFlaws, flaw):
			failures = append(failures, flaw+" is open to guests ("+toGuests+")")
		case strings.Contains(toAnyone, "SMT vulnerable"):
			warnings = append(warnings, flaw+" is open between the threads of a core")
		case toAnyone != "":
			warnings = append(warnings, flaw+" is open, though not across a VM's boundary")
		case strings.HasPrefix(state.Text(), "Unknown"):
			warnings = append(warnings, "the kernel cannot tell whether "+flaw+" is open")
		}
	}
	return control.Graded(failures, warnings, "no flaw that the kernel knows is open"), nil
}

// openClause gives the first clause of a flaw's state that says a mitigation is off, or "".
func openClause(state string) string {
	for clause := range strings.SplitSeq(state, "; ") {
		if slices.ContainsFunc(openPhrases, func(phrase string) bool { return strings.Contains(strings.ToLower(clause), phrase) }) {
			return clause
		}
	}
	return ""
}

// kernelArguments returns the kernel's command line, without the arguments after "--", which are for init.
func kernelArguments(v *host.View) ([]string, error) {
	commandLine, err := host.Files.Get(v, kernelCommandLine)
	words := strings.Fields(strings.ReplaceAll(commandLine.Text(), `"`, ""))
	if end := slices.Index(words, "--"); end >= 0 {
		words = words[:end]
	}
	return words, err
}

// turnsMitigationsOff reports whether the arguments disable all mitigations. As in the kernel, the last valid value wins.
func turnsMitigationsOff(arguments []string) (off bool) {
	for _, argument := range arguments {
		switch {
		case strings.HasPrefix(argument, "mitigations=off"):
			off = true
		case argument == "mitigations=auto" || strings.HasPrefix(argument, "mitigations=auto,"):
			off = false
		}
	}
	return off
}
