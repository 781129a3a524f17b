//go:build lab

package e2e

import "slices"

const (
	privileged   = "docker.privileges network.strangers"
	edac         = "/sys/devices/system/edac"
	secrets      = "/var/lib/sbx/credentials"
	notInstalled = "kata.config kata.immutable kata.release sbx.config"
	soundPool    = "1 error_if_no_space"
)

// hostMutations need no run.
var hostMutations = slices.Concat(machineMutations, unmanagedMutations, managedMutations, mendedMutations)

// mendedMutations are those that sbx apply has to put right.
var mendedMutations = []mutation{
	{name: "kata binary", edit: mended("echo >>/opt/kata/bin/jailer"), fails: "kata.immutable kata.release", changes: "kata.immutable kata.release"},
	{name: "kata link", edit: mended("rm /opt/kata"), fails: "kata.release", changes: "kata.release"},
	{name: "kata pin", edit: mended("sed -i 's/^disable_guest_seccomp.*/disable_guest_seccomp = true/' " + kataConfig), fails: "kata.config", changes: "kata.config", quick: true},
	{name: "kata fragment", edit: mended("mkdir -p /etc/kata-containers/config.d; echo '[runtime]' >/etc/kata-containers/config.d/x"), fails: "kata.config", changes: "kata.config"},
	{name: "immutable flag", edit: mended("chattr -i " + guestKernel), fails: "kata.immutable", changes: "kata.immutable"},
	{name: "pool zeroing", edit: mended(poolFeatures(soundPool, "2 skip_block_zeroing error_if_no_space")), fails: "pool.table", changes: "pool", quick: true},
	{name: "pool unit", edit: mended("systemctl disable sbx-pool"), fails: "pool.boot", changes: "unit.sbx-pool.service"},
	{name: "update rule", edit: mended("rm /etc/apt/apt.conf.d/52sbx"), fails: "docker.updates", changes: "updates.unattended"},
	{name: "audit timer", edit: mended("systemctl stop sbx-audit.timer"), fails: "runs.units", changes: "unit.sbx-audit.timer"},
	{name: "udev rule", edit: mended("rm /etc/udev/rules.d/12-sbx.rules"), fails: "pool.udev", changes: "pool.udev"},
	{name: "runtime", edit: mended("sed -i 's#/opt/kata/bin/containerd-shim-kata-v2#io.containerd.runc.v2#' " + daemonConfig),
		fails: "kata.runtime", changes: "docker.config restart.docker.service"},
	{name: "containerd config", edit: mended("sed -i 's/discard_blocks = true/discard_blocks = false/' /etc/containerd/config.toml"),
		fails: "pool.store", changes: "containerd.config restart.containerd.service restart.docker.service"},
	{name: "bridge address", edit: mended("ip addr add 172.30.0.1/24 dev sbx0"), fails: "network.bridge", changes: "network.bridge"},
	{name: "bridge IPv6", edit: mended("sysctl -w net.ipv6.conf.sbx0.disable_ipv6=0"), fails: "network.bridge", changes: "network.bridge"},
	{name: "firewall rule", edit: mended("nft insert rule bridge sbx input accept"), fails: "network.firewall", changes: "network.firewall", quick: true},
	{name: "dormant firewall", edit: mended("nft add table inet sbx '{ flags dormant; }'"), fails: "network.firewall", changes: "network.firewall"},
	{name: "gate unplugged", edit: mended("ip link del sbx-gate"), fails: "network.gate", changes: "network.gate"},
	{name: "gate forwarding", edit: mended("ip netns exec sbx-gate sysctl -w net.ipv4.ip_forward=1"), fails: "network.gate", changes: "network.gate"},
	{name: "proxy stopped", edit: mended("systemctl stop sbx-egress.service"), fails: "proxies.egress", changes: "unit.sbx-egress.service"},
	{name: "proxy drop-in", edit: mended(`dir=/etc/systemd/system/sbx-credential.service.d; mkdir -p $dir; printf '[Service]\nDynamicUser=no\n' >$dir/x.conf`),
		fails: "proxies.credential", changes: "restart.sbx-credential.service unit.sbx-credential.service"},
	{name: "KSM", edit: mended("systemctl stop sbx-ksm; echo 1 >/sys/kernel/mm/ksm/run"), fails: "host.ksm", changes: "host.ksm unit.sbx-ksm.service"},

	{name: "Docker stopped", edit: mended("systemctl stop docker.socket docker.service"), fails: "docker.running", changes: "unit.docker.service", spreads: true},
	{name: "network removed", edit: mended("docker network rm sbx"), fails: "network.bridge", changes: "network.docker", spreads: true},
	{name: "gate namespace removed", edit: mended("ip netns del sbx-gate"), fails: "network.gate", changes: "network.gate", spreads: true},
	{name: "pool removed", edit: mended("systemctl stop docker.socket docker containerd; dmsetup remove_all"), fails: "pool.table", changes: "pool", spreads: true},
}

// managedMutations show in the plan too, and are taken back by hand, which is quicker.
var managedMutations = []mutation{
	{name: "no jailer", edit: rewritten(kataConfig, `s/^jailer_path.*/jailer_path = ""/`), fails: "kata.config", changes: "kata.config"},
	{name: "guest debug console", edit: rewritten(kataConfig, `s/^kernel_params = "/&agent.debug_console /`), fails: "kata.config kata.kernel_params", changes: "kata.config"},
	{name: "writable VMM", edit: chmodded("/opt/kata/bin/firecracker", "o+w"), fails: "kata.immutable kata.release", changes: "kata.immutable kata.release"},
	{name: "open state folder", edit: chmodded("/var/lib/sbx", "755"), fails: "sbx.files", changes: "sbx.state"},
	{name: "readable secret", edit: edit{"install -m 644 /dev/null /var/lib/sbx/credentials/spare.json", "rm /var/lib/sbx/credentials/spare.json"},
		fails: "proxies.files", changes: "proxies.secrets"},
	{name: "allowlist edited", edit: rewritten("/var/lib/sbx/proxies/policy/policy.json", "s/:443/:22/"), fails: "proxies.policy", changes: "proxies.policy"},
	{name: "scope not applied", edit: rewritten(configPath, `$a scope "more" { allow = ["example.test:443"] }`),
		fails: "proxies.policy sbx.config", changes: "proxies.policy sbx.config"},
	{name: "open control socket", edit: chmodded("/run/sbx/proxies/egress.sock", "666"), fails: "proxies.egress", changes: "proxies.egress.live"},
	{name: "firewall not at boot", edit: removed("/etc/systemd/system/multi-user.target.wants/sbx-firewall.service"), fails: "network.boot", changes: "unit.sbx-firewall.service"},
	{name: "tap on the bridge", edit: edit{"ip tuntap add dev stray mode tap; ip link set stray master sbx0", "ip link del stray"}, fails: "network.bridge", changes: "network.bridge"},
	{name: "no dispatcher", edit: edit{"systemctl stop sbx-dispatch.path", "systemctl start sbx-dispatch.path"}, fails: "runs.units", changes: "unit.sbx-dispatch.path"},
	{name: "drop-in for all of sbx", edit: droppedIn("sbx-.service", "[Service]\nPrivateNetwork=no"),
		fails: "proxies.keeper proxies.sandbox", changes: "unit.sbx-keeper.service", spreads: true},
}

// machineMutations take away what sbx needs of the machine, and of the software that it is given.
var machineMutations = []mutation{
	{name: "not root", planned: "setpriv --reuid nobody", edit: edit{undo: "true"}, fails: "host.root", quick: true},
	{name: "SELinux enforcing", edit: edit{undo: "true"}, fails: "host.selinux", planned: `unshare --mount sh -ec 'mount -t tmpfs none /sys/fs; cd /sys/fs
		mkdir cgroup selinux; mount -t cgroup2 none cgroup; echo 1 >selinux/enforce; exec "$@"' sh`},
	{name: "no systemd", edit: removed("/run/systemd/system"), fails: "host.systemd"},
	{name: "no memory controller", edit: masked("/sys/fs/cgroup/cgroup.controllers", "cpu pids"), fails: "host.cgroup2"},
	{name: "no KVM", edit: edit{"modprobe -r kvm_amd kvm", "modprobe kvm_amd; udevadm settle"}, fails: "host.kvm"},
	{name: "no tun", given: edit{"modprobe -r tun", ""}, edit: rewritten("/lib/modules/$(uname -r)/modules.dep", `s#/tun\.ko#/gone.ko#`), fails: "host.modules"},
	{name: "a tool gone, and apt too", fails: "host.tools", edit: edit{
		"mv /usr/bin/apt-get /usr/sbin/apparmor_parser /root", "mv /root/apt-get /usr/bin; mv /root/apparmor_parser /usr/sbin",
	}},
	{name: "memory overbooked", edit: rewritten(configPath, "s/concurrent = .*/concurrent = 30/"), fails: "host.memory sbx.config"},
	{name: "SMT on", edit: masked("/sys/devices/system/cpu/smt/active", "1"), warns: "host.smt"},
	{name: "mitigations off", edit: masked("/proc/cmdline", "ro mitigations=off"), fails: "host.mitigations"},
	{name: "open CPU flaw", edit: masked("/sys/devices/system/cpu/vulnerabilities/mds", "Vulnerable; SMT disabled"), fails: "host.mitigations"},
	{name: "noisy console", given: overwritten("/proc/sys/kernel/printk", "1"), edit: edit{"dmesg -n 7", "dmesg -n 1"}, warns: "host.console"},
	{name: "no ECC", warns: "host.ecc", edit: edit{"rmdir " + edac + "/mc/mc0", "true"}, given: edit{
		"mount -t tmpfs none " + edac + "; mkdir -p " + edac + "/mc/mc0", "umount " + edac,
	}},

	{name: "Docker from snap", edit: edit{"mkdir -p /snap/docker/current", "rm -r /snap"}, fails: "docker.install"},
	{name: "old Docker", fails: "docker.version", warns: "docker.advisories", edit: edit{
		`now=$(docker version -f '{{.Server.Version}}'); LC_ALL=C sed -i.kept "s/$now/20${now#??}/g" /usr/sbin/dockerd; systemctl restart docker`,
		"mv /usr/sbin/dockerd.kept /usr/sbin/dockerd; systemctl restart docker",
	}},
	{name: "old Kata", edit: pinned("4.0.0"), fails: "kata.advisories " + notInstalled, warns: "kata.version", quick: true},
	{name: "Kata too new for containerd", edit: pinned("4.4.0"), fails: notInstalled, warns: "kata.containerd", quick: true},
	{name: "route into the subnet", edit: edit{"ip route add 172.30.0.128/25 dev lo", "ip route del 172.30.0.128/25"}, fails: "network.subnet"},
	{name: "pool read-only", fails: "pool.health pool.table", edit: edit{
		poolFeatures(soundPool, "2 read_only error_if_no_space"), poolFeatures("2 read_only error_if_no_space", soundPool),
	}},
	{name: "damaged secret", warns: "proxies.secrets", edit: edit{
		"cp -a " + secrets + " " + kept + "; install -m 600 /dev/null " + secrets + "/anthropic.json",
		"rm " + secrets + "/anthropic.json; cp -aT " + kept + " " + secrets + "; rm -r " + kept,
	}},
}

var extraCapability = droppedIn("sbx-egress.service", "[Service]\nCapabilityBoundingSet=CAP_NET_ADMIN")

// unmanagedMutations are those that only the audit sees.
var unmanagedMutations = []mutation{
	{name: "writable opt", edit: chmodded("/opt", "o+w"), fails: "kata.paths", quick: true},
	{name: "sbx under a user's folder", edit: edit{"chown nobody /usr/local/lib", "chown root /usr/local/lib"}, fails: "kata.paths"},
	{name: "writable jail base", edit: edit{"mkdir -p /run/vc/firecracker; chmod o+w /run/vc/firecracker", "chmod o-w /run/vc/firecracker"}, fails: "kata.paths"},
	{name: "writable netns folder", edit: chmodded("/run/docker/netns", "o+w"), fails: "kata.paths"},
	{name: "KATA_CONF_FILE", edit: droppedIn("containerd.service", "[Service]\nEnvironment=KATA_CONF_FILE=/root/kata.toml"), fails: "kata.environment"},
	{name: "direct network", edit: edit{"mkdir -p /run/kata-containers/dans; echo {} >/run/kata-containers/dans/x.json", "rm /run/kata-containers/dans/x.json"}, fails: "kata.dan"},

	// No daemon is restarted under these, so no port opens.
	{name: "TCP in Docker's config", edit: rewritten(daemonConfig, `1a "hosts": ["tcp://127.0.0.1:2375"],`), fails: "docker.tcp", quick: true},
	{name: "TCP in Docker's unit", edit: droppedIn("docker.service", "[Service]\nExecStart=\nExecStart=/usr/sbin/dockerd -H fd:// -H tcp://127.0.0.1:2375"), fails: "docker.tcp"},
	{name: "TCP in containerd's config", edit: rewritten("/etc/containerd/config.toml", `$a [grpc]\ntcp_address = "127.0.0.1:2377"`), fails: "docker.tcp"},
	{name: "open Docker socket", edit: chmodded("/run/docker.sock", "666"), fails: "docker.access", quick: true},
	{name: "open containerd socket", edit: chmodded("/run/containerd/containerd.sock", "666"), fails: "docker.access"},
	{name: "writable Docker config", edit: chmodded(daemonConfig, "666"), fails: "docker.access"},
	{name: "docker group", edit: edit{"gpasswd -a nobody docker", "gpasswd -d nobody docker"}, warns: "docker.access"},

	{name: "privileged container", edit: container("run -d --network sbx --privileged"), fails: privileged},
	{name: "host mount and annotation", edit: container("run -d --network sbx -v /root:/host:ro --annotation io.katacontainers.config.runtime.disable_new_netns=true"), fails: privileged},
	{name: "forged label", edit: container("run -d --network sbx --label sbx.run=0123456789"), fails: "network.strangers vmm.orphans"},
	{name: "orphaned jail", edit: edit{"mkdir -p /run/vc/firecracker/" + nobodysID, "rmdir /run/vc/firecracker/" + nobodysID}, warns: "vmm.orphans"},
	{name: "orphaned VMM", realVM: true, fails: "vmm.orphans", edit: edit{
		"systemd-run --unit stray-vmm --collect --service-type exec /opt/kata/bin/firecracker --id " + nobodysID + " --api-sock /run/stray-vmm.sock",
		"systemctl stop stray-vmm; rm -f /run/stray-vmm.sock",
	}},
	{name: "veth to the host", fails: "network.veths", quick: true, edit: edit{
		"ip link add stray type veth peer name stray-far; ip link set stray master sbx0 up; ip link set stray-far up", "ip link del stray",
	}},

	{name: "drop-in for all services", edit: droppedIn("service", "[Service]\nReadWritePaths=/etc"), fails: "proxies.sandbox"},
	{name: "proxy kept a capability", fails: "proxies.sandbox", edit: edit{
		extraCapability.do + "; systemctl restart sbx-egress; " + extraCapability.undo, extraCapability.undo + "; systemctl restart sbx-egress",
	}},

	{name: "readable pool", edit: chmodded("/var/lib/sbx/pool/data", "644"), fails: "pool.backing", quick: true},
	{name: "disk full beneath the pool", fails: "pool.backing", warns: "host.disk", edit: edit{
		"fallocate -l $(($(df --output=avail -B1 /var/lib/sbx | tail -n 1) - 160000000)) /root/fill", "rm /root/fill; sync",
	}},
	{name: "swap", warns: "host.swap", edit: edit{"fallocate -l 8M /root/swap; chmod 600 /root/swap; mkswap /root/swap; swapon /root/swap", "swapoff /root/swap; rm /root/swap"}},
	{name: "new kernel not booted", edit: edit{"mkdir /lib/modules/99.0.0", "rmdir /lib/modules/99.0.0"}, warns: "host.kernel"},
}

// liveMutations share one run. Their scripts have the variables that startRun sets.
var liveMutations = []mutation{
	{name: "port filter removed", edit: mended("tc qdisc del dev $port clsact"), fails: "network.ports", changes: "network.ports"},
	{name: "container in a guest's network", edit: container("run -d --network container:sbx-$run.net"), fails: "network.strangers"},
	{name: "memory limit lifted", edit: overwritten("$slice/memory.max", "max"), fails: "vmm.memory", realVM: true},
	{name: "guest may swap", edit: overwritten("$slice/memory.swap.max", "max"), fails: "vmm.memory", realVM: true},
	{name: "VMM out of its slice", fails: "vmm.memory", realVM: true, edit: edit{
		"echo $vmm >/sys/fs/cgroup/cgroup.procs", "echo $vmm >$slice/docker-$container.scope/cgroup.procs",
	}},
	{name: "OOM score lowered", edit: overwritten("/proc/$vmm/oom_score_adj", "-999"), fails: "vmm.oom", realVM: true},
	{name: "descriptor limit lifted", edit: edit{"prlimit --pid $vmm --nofile=65536:65536", "prlimit --pid $vmm --nofile=2048:2048"}, warns: "vmm.shares", realVM: true},
	// These two leave the record of a guest that booted so, and spare the lab another boot.
	{name: "booted with a serial console", edit: rewritten("$jail/fcConfig.json", "s/8250.nr_uarts=0/console=ttyS0/"), fails: "vmm.config", realVM: true},
	{name: "booted with a writable image", edit: rewritten("$jail/fcConfig.json", `s/"is_read_only": true/"is_read_only": false/`), fails: "vmm.config", realVM: true},
	{name: "guest's disk mounted", fails: "vmm.disk", realVM: true, edit: edit{
		`for fd in /proc/$vmm/fd/*; do if test -b $fd; then number=$(stat -Lc %Hr:%Lr $fd); fi; done
		mount -t ext4 -o ro,noload /dev/$(basename $(readlink /sys/dev/block/$number)) /mnt`,
		"umount /mnt",
	}},
	// This one has no disk, so its kernel stops at once, and with panic=0 it stays stopped.
	{name: "unconfined VMM", fails: "vmm.config vmm.jail vmm.namespaces vmm.oom vmm.seccomp", realVM: true, edit: edit{
		`echo '{"boot-source": {"kernel_image_path": "/opt/kata/share/kata-containers/vmlinux.container", "boot_args": "panic=0 pci=off acpi=off"},
			"drives": [], "machine-config": {"vcpu_count": 1, "mem_size_mib": 128}}' >/run/stray-vmm.json
		nice -n 19 /opt/kata/bin/firecracker --no-api --no-seccomp --config-file /run/stray-vmm.json >/dev/null 2>&1 &
		echo $! >` + kept + `; echo $! >$slice/docker-$container.scope/cgroup.procs
		timeout 60 sh -c "until ls -l /proc/$!/fd | grep -q kvm-vm; do sleep 1; done"`,
		"pid=$(cat " + kept + "); rm /run/stray-vmm.json " + kept + "; kill -KILL $pid; while test -e /proc/$pid/exe; do sleep 1; done",
	}},
	{name: "companion on a second network", fails: "docker.privileges", edit: edit{
		"docker network connect bridge sbx-$run.net", "docker network disconnect bridge sbx-$run.net",
	}},
}
