// Package paths names every path, and every other fixed name, that sbx uses on a host.
package paths

// sbx's own files.
const (
	Config = "/etc/sbx"
	Binary = "/usr/local/lib/sbx/sbx" // the copy that units run
	Self   = "/proc/self/exe"         // this very program, even if its file has since been replaced

	State    = "/var/lib/sbx"
	Applied  = State + "/applied.json"
	Previous = State + "/previous.json"
	Undo     = State + "/undo.json"
	Restarts = State + "/restarts.json"
	Trials   = State + "/trials.json"
	Fallback = State + "/fallback.json" // the config whose Kata an upgrade returns to, until the new one has booted a guest
	Drift    = State + "/drift.json"
	Digests  = State + "/digests.json"
	Verified = State + "/verified.json"
	Runs     = State + "/runs"
	OpenRuns = State + "/open" // an empty file for each run that is queued, live or not yet cleared away

	Cache        = "/var/cache/sbx"
	KataCache    = Cache + "/kata"     // a release that a plan has read, for the apply
	PackageCache = Cache + "/packages" // each pinned package, for a rollback

	Runtime   = "/run/sbx"
	Turnstile = Runtime + "/turnstile" // held on the way to Lock, so that a stream of launches cannot keep an apply out
	FetchLock = Runtime + "/fetch.lock"
	Lock      = Runtime + "/lock"
	Waiting   = Runtime + "/waiting" // why the queue is not moving
	BakeLock  = Runtime + "/bake.lock"
	TestLock  = Runtime + "/escape-test.lock"
	ImageLock = Runtime + "/image.lock"
)

// The thin pool. The snapshotter's databases are useless without it, so they lie beside it.
const (
	PoolName     = "sbx-pool"
	PoolDir      = State + "/pool"
	PoolData     = PoolDir + "/data"
	PoolMetadata = PoolDir + "/metadata"
	PoolSite     = PoolDir + "/site.json"
	PoolVolume   = "sbxpool" // its name in a volume group
	PoolDatabase = PoolDir + "/snapshotter"
	UdevRule     = "/etc/udev/rules.d/12-sbx.rules"
)

// Kata.
const (
	Kata          = "/opt/kata" // a link into KataReleases
	KataReleases  = "/opt/kata-releases"
	KataShim      = Kata + "/bin/containerd-shim-kata-v2"
	KataConfig    = "/etc/kata-containers/configuration.toml"
	KataDropIns   = "/etc/kata-containers/config.d"
	KataRuntime   = "kata-fc" // its name in Docker
	KataJails     = "/run/vc/firecracker"
	KataVMs       = "/run/vc/vm"
	KataState     = "/run/vc/sbs"
	KataSandboxes = "/run/kata-containers/shared/sandboxes"
)

// Docker and containerd.
const (
	DockerConfig      = "/etc/docker/daemon.json"
	DockerSocket      = "/run/docker.sock"
	DockerUnit        = "docker.service"
	ContainerdConfig  = "/etc/containerd/config.toml"
	ContainerdSocket  = "/run/containerd/containerd.sock"
	ContainerdUnit    = "containerd.service"
	PrivateContainerd = "/run/docker/containerd/containerd.sock"
	SnapDocker        = "/snap/docker/current"
	NeedrestartRule   = "/etc/needrestart/conf.d/sbx.conf"
	UnattendedRule    = "/etc/apt/apt.conf.d/52sbx"

	ToolsImages = "sbx-tools"
	BakedImages = "sbx-baked"
)

// The network.
const (
	DockerNetwork = "sbx"
	Bridge        = "sbx0"
	Namespaces    = "/run/netns"
	GateName      = "sbx-gate"
	GateNamespace = Namespaces + "/" + GateName
	NetworkUnit   = "sbx-network.service"
)

// The system.
const (
	Units         = "/etc/systemd/system"
	Systemd       = "/run/systemd/system"
	Cgroups       = "/sys/fs/cgroup"
	KVM           = "/dev/kvm"
	KSM           = "/sys/kernel/mm/ksm/run"
	DpkgStatus    = "/var/lib/dpkg/status"
	CPUs          = "/sys/devices/system/cpu"
	KernelRelease = "/proc/sys/kernel/osrelease"
	KernelBuild   = "/proc/sys/kernel/version"
	BootID        = "/proc/sys/kernel/random/boot_id"
	MachineID     = "/etc/machine-id"
)
