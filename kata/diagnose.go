package kata

import (
	"regexp"
	"slices"
	"strings"
)

// knownFailures are the reported ways in which Kata, Firecracker and devmapper fail. The first match wins, so causes come before their effects.
var knownFailures = []struct {
	symptom *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?i)no space left on device`),
		"The pool, or a filesystem of the host, is full. See sbx status; free space with docker image prune, or raise storage.size."},
	{regexp.MustCompile(`(?i)invalid namespace type`),
		"Docker gave the guest a time namespace, which this Kata refuses. Run sbx apply, which turns features.time-namespaces off and restarts Docker."},
	{regexp.MustCompile(`(?i)network device hotplug`),
		"Docker tried to add a network interface after the boot, which Firecracker cannot do. Start guests with sbx run, which makes the network first; if you did, remove any OCI hook that adds one."},
	{regexp.MustCompile(`(?i)no unpack platforms defined`),
		"containerd's transfer service cannot unpack for devmapper. Get images with docker pull or docker load, and not with ctr."},
	{regexp.MustCompile(`(?i)(snapshot|device|object)[^\n]*already exists|snapshot[^\n]*does not exist`),
		"containerd's record of a layer disagrees with the pool, as after a crash or a lost pool. With no run live, run docker image prune --all, restart containerd, and load your images again."},
	{regexp.MustCompile(`(?i)mount[^\n]*rootfs[^\n]*ENOENT|rootfs[^\n]*no such file or directory`),
		"The guest got no block device for its disk, so Docker is not on the pool. Run sbx apply, and see that docker info names devmapper."},
	{regexp.MustCompile(`(?i)firecracker\.(socket|pid)|failed to connect to firecracker`),
		"The jailer or Firecracker ended before the guest booted, and Kata discards what they say. Run sbx audit, which checks KVM and the release's files; if it passes, this release's VMM, kernel or image does not work here: pin another, or run sbx rollback."},
	{regexp.MustCompile(`(?i)timed out connecting to (hybrid )?vsock|failed to check if grpc server is working|create container timeout`),
		"The guest's agent never answered. Nested virtualization that cannot run Firecracker does this, as does a guest kernel or image that does not boot on this CPU: use bare metal, pin another release, or run sbx rollback."},
	{regexp.MustCompile(`(?i)panicked at|KATA_CONF_FILE`),
		"The shim is Kata's Rust one, or was pointed at another config. Pin the kata-go-static asset, and take KATA_CONF_FILE out of containerd's environment."},
}

// pollingNoise is an error that Kata logs in every boot, until Firecracker's socket exists.
const pollingNoise = "getting vm status failed"

// evidenceLabel separates a known cause from the line that shows it.
const evidenceLabel = "\nThe line that shows it: "

// diagnosis wraps a failure, and replaces its message with the cause and the remedy.
type diagnosis struct {
	failure      error
	advice, line string
}

func (d diagnosis) Error() string { return d.advice + evidenceLabel + d.line }
func (d diagnosis) Unwrap() error { return d.failure }

// Diagnose rewords a failed boot as its one best cause, the remedy, and the line of the error or the journal that shows it.
// A failure with no known cause is returned as it is.
func Diagnose(failure error, journal ...string) error {
	lines := append(strings.Split(failure.Error(), "\n"), journal...)
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, pollingNoise) })
	for _, known := range knownFailures {
		if i := slices.IndexFunc(lines, known.symptom.MatchString); i >= 0 {
			return diagnosis{failure, known.advice, lines[i]}
		}
	}
	return failure
}

// Diagnosed reports whether a failure names its cause already. It goes by the text, which is all that a run's record keeps.
func Diagnosed(failure error) bool { return strings.Contains(failure.Error(), evidenceLabel) }
