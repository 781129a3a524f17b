package hostcheck

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/result"
)

// listing reads a file of testdata/cpus, which is in the form that grep . * prints in the kernel's folder of flaws.
// Each was written from the kernel's wording for that CPU, and not captured from one.
func listing(t *testing.T, name string) map[string]string {
	t.Helper()
	text, err := os.ReadFile("testdata/cpus/" + name)
	if err != nil {
		t.Fatal(err)
	}
	states := map[string]string{}
	for line := range strings.Lines(string(text)) {
		flaw, state, _ := strings.Cut(line, ":")
		states[flaw] = state
	}
	return states
}

func mitigationsOf(t *testing.T, commandLine string, states map[string]string) result.Finding {
	t.Helper()
	facts := []fact{file(kernelCommandLine, commandLine+"\n"), seed(host.Folders, vulnerabilitiesDir, slices.Sorted(maps.Keys(states)))}
	for flaw, state := range states {
		facts = append(facts, file(vulnerabilitiesDir+"/"+flaw, state))
	}
	finding, err := checkMitigations(goodHost(facts...))
	if err != nil {
		t.Fatal(err)
	}
	return finding
}

func TestAStockPatchedServerDoesNotFail(t *testing.T) {
	for name, want := range map[string]result.Status{
		"intel-skylake": result.Warn, "intel-cascade-lake": result.Warn, "intel-ice-lake": result.Warn, "intel-sapphire-rapids": result.Pass,
		"amd-rome": result.Pass, "amd-milan": result.Pass, "amd-turin": result.Pass, "arm-neoverse-n1": result.Pass, "qemu-emulated": result.Pass,
	} {
		if got := mitigationsOf(t, "ro quiet", listing(t, name)); got.Status != want {
			t.Errorf("%s: got %+v, want %s", name, got, want)
		}
	}
}

// The states are those that Linux 6.12 can print, and the last two are as 5.15 spelt them.
func TestOnlyAFlawThatIsOpenToGuestsFails(t *testing.T) {
	for line, want := range map[string]result.Status{
		"mds:Vulnerable; SMT vulnerable":                                             result.Fail,
		"mds:Vulnerable: Clear CPU buffers attempted, no microcode; SMT disabled":    result.Fail,
		"mds:Mitigation: Clear CPU buffers; SMT vulnerable":                          result.Warn,
		"mds:Mitigation: Clear CPU buffers; SMT Host state unknown":                  result.Pass,
		"l1tf:Mitigation: PTE Inversion; VMX: vulnerable":                            result.Fail,
		"l1tf:Mitigation: PTE Inversion; VMX: vulnerable, SMT disabled":              result.Fail,
		"itlb_multihit:KVM: Vulnerable":                                              result.Fail,
		"gather_data_sampling:Vulnerable: No microcode":                              result.Fail,
		"gather_data_sampling:Unknown: Dependent on hypervisor status":               result.Warn,
		"spec_rstack_overflow:Vulnerable: Safe RET, no microcode":                    result.Fail,
		"spec_rstack_overflow:Mitigation: IBPB on VMEXIT only":                       result.Pass,
		"tsa:Mitigation: Clear CPU buffers: user/kernel boundary":                    result.Fail,
		"tsa:Mitigation: Clear CPU buffers: VM":                                      result.Pass,
		"vmscape:Vulnerable":                                                         result.Fail,
		"yet_to_be_named:Vulnerable":                                                 result.Fail,
		"indirect_target_selection:Vulnerable":                                       result.Fail,
		"indirect_target_selection:Mitigation: Vulnerable, KVM: Not affected":        result.Warn,
		"meltdown:Vulnerable":                                                        result.Warn,
		"spec_store_bypass:Vulnerable":                                               result.Warn,
		"spectre_v1:Vulnerable: __user pointer sanitization only":                    result.Warn,
		"old_microcode:Vulnerable":                                                   result.Warn,
		"spectre_v2:Vulnerable: LFENCE; IBPB: conditional":                           result.Fail,
		"spectre_v2:Mitigation: Retpolines; IBPB: disabled; STIBP: disabled":         result.Fail,
		"spectre_v2:Mitigation: IBRS; BHI: Vulnerable":                               result.Fail,
		"spectre_v2:Mitigation: IBRS; BHI: Vulnerable, KVM: SW loop":                 result.Warn,
		"spectre_v2:Mitigation: IBRS; BHI: Retpoline - vulnerable module loaded":     result.Warn,
		"spectre_v2:Mitigation: IBRS; BHI: Vulnerable - vulnerable module loaded":    result.Fail,
		"spectre_v2:Vulnerable: eIBRS with unprivileged eBPF":                        result.Warn,
		"spectre_v2:Vulnerable: eIBRS+LFENCE with unprivileged eBPF and SMT":         result.Warn,
		"spectre_v2:Vulnerable: Unprivileged eBPF enabled":                           result.Warn,
		"spectre_v2:Mitigation: CSV2, but not BHB":                                   result.Fail,
		"spectre_v2:Mitigation: Enhanced IBRS, RSB filling, PBRSB-eIBRS: Vulnerable": result.Fail,
		"spectre_v2:Mitigation: Retpolines, IBPB: conditional, STIBP: disabled":      result.Pass,
	} {
		flaw, state, _ := strings.Cut(line, ":")
		got := mitigationsOf(t, "ro", map[string]string{flaw: state + "\n"})
		if got.Status != want || want != result.Pass && (!strings.Contains(got.Found, flaw) || strings.Contains(got.Found, "; ")) {
			t.Errorf("%s: got %+v, want %s and one problem", line, got, want)
		}
	}
}

func TestMitigationsOffFailsOnAnyCPU(t *testing.T) {
	for commandLine, want := range map[string]result.Status{
		"ro mitigations=off quiet":               result.Fail,
		`ro mitigations="off"`:                   result.Fail,
		"mitigations=auto mitigations=off":       result.Fail,
		"mitigations=off mitigations=typo":       result.Fail,
		"mitigations=off mitigations=auto,nosmt": result.Pass,
		"ro -- mitigations=off":                  result.Pass,
		"i915.mitigations=off":                   result.Pass,
	} {
		if got := mitigationsOf(t, commandLine, listing(t, "qemu-emulated")); got.Status != want {
			t.Errorf("%s: got %+v, want %s", commandLine, got, want)
		}
	}
}

// A waiver accepts a problem by its words.
func TestAnOpenFlawReadsTheSameWithOrWithoutSMT(t *testing.T) {
	for _, states := range [][2]string{
		{"Vulnerable; SMT vulnerable", "Vulnerable; SMT disabled"},
		{"Mitigation: PTE Inversion; VMX: vulnerable", "Mitigation: PTE Inversion; VMX: vulnerable, SMT disabled"},
	} {
		with, without := mitigationsOf(t, "ro", map[string]string{"a": states[0]}), mitigationsOf(t, "ro", map[string]string{"a": states[1]})
		if with != without {
			t.Errorf("got %+v and %+v", with, without)
		}
	}
}

func FuzzAFlawIsAtMostOneProblem(f *testing.F) {
	f.Add("Mitigation: IBRS; BHI: Vulnerable, KVM: SW loop")
	f.Add("Vulnerable;SMT vulnerable ; Vulnerable")
	f.Fuzz(func(t *testing.T, state string) {
		if got := mitigationsOf(t, "ro", map[string]string{"a": state}); strings.Contains(got.Found, "; ") {
			t.Errorf("got %+v", got)
		}
	})
}
