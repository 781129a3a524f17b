package app

// recommendation is one line of Firecracker's advice for production hosts, with the controls and residual risks that answer it.
type recommendation struct {
	Advice  string
	Answers []string
}

// firecrackerChecklist follows docs/prod-host-setup.md in Firecracker's source.
var firecrackerChecklist = []recommendation{
	{"Patched host and guest kernels", []string{"host.kernel", "kata.release", "kata.advisories", "risk.kernel_flaws"}},
	{"Current firmware and microcode", []string{"host.mitigations", "risk.firmware"}},
	{"The default seccomp filters", []string{"vmm.seccomp"}},
	{"No serial device", []string{"vmm.config", "kata.kernel_params"}},
	{"Bounded output and logs", []string{"vmm.config", "kata.config"}},
	{"A quiet host console", []string{"host.console"}},
	{"A watchdog for hung VMMs", []string{"runs.units", "vmm.orphans", "risk.hung_vmm"}},
	{"The jailer", []string{"kata.config", "vmm.jail", "vmm.namespaces"}},
	{"The jailer's inputs out of other users' reach", []string{"kata.release", "kata.paths"}},
	{"An unprivileged user for each VM", []string{"risk.root_vmm"}},
	{"Limits on disk I/O, file size and descriptors", []string{"vmm.shares", "pool.table", "risk.contention"}},
	{"Memory limits", []string{"vmm.memory", "vmm.oom", "host.memory"}},
	{"CPU limits", []string{"vmm.shares", "kata.config"}},
	{"A confined kvm-pit thread on x86", []string{"risk.timer_thread"}},
	{"Limits on network floods", []string{"network.ports", "risk.contention"}},
	{"Filtered egress, with the metadata service dropped", []string{"network.firewall", "network.ports", "proxies.policy"}},
	{"No contention for storage", []string{"pool.health", "pool.backing", "risk.contention"}},
	{"Swap off or secured", []string{"host.swap", "vmm.memory"}},
	{"One tenant for each VMM", []string{"vmm.jail", "vmm.disk"}},
	{"SMT off", []string{"host.smt"}},
	{"Same-page merging off", []string{"host.ksm"}},
	{"The kernel's and the vendor's CPU mitigations", []string{"host.mitigations"}},
	{"Memory with ECC and target row refresh", []string{"host.ecc", "risk.rowhammer"}},
	{"A counter that is reset for each guest on arm64", []string{"host.kernel"}},
	{"No slow boots on Linux 6.1 for x86", []string{"risk.slow_boot"}},
}
