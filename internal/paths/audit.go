package paths

// What only the audit looks at.
const (
	Processes         = "/proc"
	Consoles          = "/proc/consoles"
	ConsoleLevels     = "/proc/sys/kernel/printk"
	KernelModules     = "/lib/modules"
	Sysfs             = "/sys"
	MemoryControllers = "/sys/devices/system/edac/mc"
	Groups            = "/etc/group"
	Users             = "/etc/passwd"

	DockerNamespaces = "/run/docker/netns"
	KataNetworks     = "/run/kata-containers/dans" // Kata's default for dan_conf
)
