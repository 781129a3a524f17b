package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"
)

// binaryVariable, if set, names the sbx to measure, such as an earlier release.
const binaryVariable = "SBX_BENCH_BINARY"

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func writeFile(b *testing.B, path string, data []byte) string {
	b.Helper()
	must(b, os.MkdirAll(filepath.Dir(path), 0o755))
	must(b, os.WriteFile(path, data, 0o644))
	return path
}

// program is the real binary: the test's own would start with the test's packages too.
type program string

func build(b *testing.B) program {
	if given := os.Getenv(binaryVariable); given != "" {
		return program(given)
	}
	path := filepath.Join(b.TempDir(), "sbx")
	if output, err := exec.Command("go", "build", "-ldflags", "-s -w", "-o", path, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return program(path)
}

// lineCounter keeps nothing, so that a long output costs the benchmark no memory.
type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// succeed runs a command, and returns how many lines it printed.
func succeed(b *testing.B, command *exec.Cmd) int {
	var lines lineCounter
	var complaint strings.Builder
	command.Stdout, command.Stderr = &lines, &complaint
	if err := command.Run(); err != nil {
		b.Fatalf("%v: %v\n%s", command, err, &complaint)
	}
	childPeak = max(childPeak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return int(lines)
}

func (p program) run(b *testing.B, args ...string) {
	succeed(b, exec.Command(string(p), args...))
}

// childPeak is in KiB. Linux starts a child's from its parent's, so it is never below this process's own.
var childPeak int64

func cpuTime(b *testing.B) time.Duration {
	var own, children syscall.Rusage
	must(b, errors.Join(syscall.Getrusage(syscall.RUSAGE_SELF, &own), syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children)))
	return time.Duration(own.Utime.Nano() + own.Stime.Nano() + children.Utime.Nano() + children.Stime.Nano())
}

func ownPeak(b *testing.B) (kibibytes int64) {
	status, err := os.ReadFile("/proc/self/status")
	must(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &kibibytes)
	must(b, err)
	return kibibytes
}

// measure reports the CPU time and the peak resident memory of some work, with that of the commands it runs.
func measure(b *testing.B, work func()) time.Duration {
	debug.FreeOSMemory()
	must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // forgets the peak so far
	childPeak = 0
	before := cpuTime(b)
	for b.Loop() {
		work()
	}
	cpu := (cpuTime(b) - before) / time.Duration(b.N)
	b.ReportMetric(cpu.Seconds()*1000, "cpu-ms")
	b.ReportMetric(float64(max(childPeak, ownPeak(b)))*1024/1e6, "peak-MB")
	return cpu
}

// jobs are the things to measure on one input, by name.
type jobs []struct {
	name string
	work func(*testing.B)
}

// scale measures each job at the usual size and at ten times it. A growth above 10 is faster than the job's.
func scale(b *testing.B, usual int, prepare func(b *testing.B, size int) jobs) {
	atUsual := map[string]time.Duration{}
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for _, job := range prepare(b, size) {
				b.Run(job.name, func(b *testing.B) {
					if cpu := measure(b, func() { job.work(b) }); size == usual {
						atUsual[job.name] = cpu
					} else if atUsual[job.name] > 0 {
						b.ReportMetric(float64(cpu)/float64(atUsual[job.name]), "x-usual")
					}
				})
			}
		})
	}
}

// BenchmarkHelp is the cost of starting sbx, which a launch pays many times. One start is too short to time.
func BenchmarkHelp(b *testing.B) {
	const starts = 100
	sbx := build(b)
	cpu := measure(b, func() {
		for range starts {
			sbx.run(b, "--help")
		}
	})
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*starts), "ns/op")
	b.ReportMetric(cpu.Seconds()*1000/starts, "cpu-ms")
}
