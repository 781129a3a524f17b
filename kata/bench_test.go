package kata

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sbx/internal/testkit"

	"github.com/klauspost/compress/zstd"
)

const (
	releaseSize = 1_200_000_000
	// pieceSize is twice the window, so that a release compressed whole would gain nothing from the repeats.
	pieceSize = 8 << 20
)

// piece is pieceSize bytes as upstream compresses them. Joining frames makes a release in seconds, and not in minutes.
func piece(b *testing.B, content []byte) []byte {
	compress := exec.Command("zstd", "-10", "-c")
	compress.Stdin = bytes.NewReader(content[:pieceSize])
	frame, err := compress.Output()
	testkit.Must(b, err)
	return frame
}

// fullRelease writes an archive of a release's size. It holds machine code, the free space of disk images, and initrds, which are compressed already.
func fullRelease(b *testing.B) release {
	program, err := os.ReadFile("/proc/self/exe")
	testkit.Must(b, err)
	noise := make([]byte, pieceSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	code, free, initrd := piece(b, program), piece(b, make([]byte, pieceSize)), piece(b, noise)

	file, err := os.Create(filepath.Join(b.TempDir(), "kata.tar.zst"))
	testkit.Must(b, err)
	encoder, err := zstd.NewWriter(nil)
	testkit.Must(b, err)
	hash, size := sha256.New(), 0
	write := func(frame []byte) {
		_, err := io.MultiWriter(file, hash).Write(frame)
		testkit.Must(b, err)
		size += len(frame)
	}
	add := func(name string, pieces ...[][]byte) {
		header := regular(name, "")
		header.Mode, header.Size = 0o644, int64(len(slices.Concat(pieces...)))*pieceSize
		write(encoder.EncodeAll(tarOf(b, []entry{header}), nil))
		for _, frame := range slices.Concat(pieces...) {
			write(frame)
		}
	}
	mebibytes := func(n int, frame []byte) [][]byte { return slices.Repeat([][]byte{frame}, n<<20/pieceSize) }

	add(shimFile, mebibytes(64, code))
	add(vmmFile, mebibytes(8, code))
	add(jailerFile, mebibytes(8, code))
	add(kernelFile, mebibytes(48, code))
	add(imageFile, mebibytes(176, code), mebibytes(80, free))
	for i := 0; size < releaseSize; i++ {
		add(fmt.Sprintf("bin/qemu-%d", i), mebibytes(48, code))
		add(fmt.Sprintf("%s/kata-ubuntu-noble-variant%d.image", guestDir, i), mebibytes(176, code), mebibytes(80, free))
		add(fmt.Sprintf("%s/kata-ubuntu-noble-variant%d.initrd", guestDir, i), mebibytes(24, initrd))
	}
	write(encoder.EncodeAll(tarOf(b, []entry{
		regular(versionFile, "4.3.1\n"), regular(profileFile, shippedProfile),
		special(tar.TypeSymlink, GuestKernel, filepath.Base(kernelFile)), special(tar.TypeSymlink, GuestImage, filepath.Base(imageFile)),
	}), nil))
	testkit.Must(b, file.Sync())
	testkit.Must(b, file.Close())
	r := pinned(nil, file.Name())
	r.SHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	return r
}

// cost is the time on the clock, and the CPU time of this process and its children.
type cost struct{ clock, cpu time.Duration }

func (c *cost) add(b *testing.B, work func()) {
	cpu := func() time.Duration {
		var own, children syscall.Rusage
		testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
		testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children))
		return time.Duration(own.Utime.Nano() + own.Stime.Nano() + children.Utime.Nano() + children.Stime.Nano())
	}
	began, used := time.Now(), cpu()
	work()
	c.clock, c.cpu = c.clock+time.Since(began), c.cpu+cpu()-used
}

// peakMegabytes is the most that this process has resident during the work.
func peakMegabytes(b *testing.B, work func()) float64 {
	debug.FreeOSMemory()
	testkit.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	work()
	status, err := os.ReadFile("/proc/self/status")
	testkit.Must(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	testkit.Must(b, err)
	return kibibytes * 1024 / 1e6
}

// BenchmarkStage sets sbx against the two commands that it replaces. Only sbx syncs what it writes.
func BenchmarkStage(b *testing.B) {
	r, dir := fullRelease(b), b.TempDir()
	var own, peer cost
	var peak float64
	for b.Loop() {
		peak = max(peak, peakMegabytes(b, func() {
			own.add(b, func() {
				_, err := r.stage(b.Context(), newFetcher(io.Discard), filepath.Join(dir, "staged"))
				testkit.Must(b, err)
			})
		}))
		peer.add(b, func() {
			sum, err := exec.Command("sha256sum", r.Source).Output()
			if err != nil || !bytes.HasPrefix(sum, []byte(r.SHA256)) {
				b.Fatalf("sha256sum gives %s, %v", sum, err)
			}
			testkit.Must(b, exec.Command("tar", "--zstd", "-xf", r.Source, "-C", dir).Run())
		})
		testkit.Must(b, os.RemoveAll(dir))
	}
	b.ReportMetric(float64(own.clock)/float64(b.N), "ns/op")
	b.ReportMetric(own.cpu.Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(peer.clock.Seconds()/float64(b.N), "peer-s")
	b.ReportMetric(peer.cpu.Seconds()/float64(b.N), "peer-cpu-s")
	b.ReportMetric(float64(own.clock)/float64(peer.clock), "x-peer")
	b.ReportMetric(peak, "peak-MB")
}
