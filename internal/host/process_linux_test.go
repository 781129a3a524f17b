package host

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

func TestAProcessSeesItsOwnListenerUntilItCloses(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	own := netip.MustParseAddrPort(listener.Addr().String())
	for _, want := range []bool{true, false} {
		found, err := Listeners.Get(NewView(t.Context()), os.Getpid())
		if err != nil || slices.Contains(found, own) != want {
			t.Errorf("got %v, %v; want %s listed: %t", found, err, own, want)
		}
		_ = listener.Close()
	}
	if found, err := Listeners.Get(NewView(t.Context()), 1<<30); err != nil || found != nil {
		t.Errorf("a process that has ended gave %v, %v", found, err)
	}
}

const tcp6Table = `heading
 0: 00000000000000000000000001000000:0947 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 7 1
 1: 00000000000000000000000000000000:0016 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 8 1
 2: 0000000000000000FFFF00000100007F:0948 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 9 1
 3: 00000000000000000000000001000000:0947 00000000000000000000000001000000:9C40 01 0:0 0:0 0 0 0 10 1
`

// writeTree writes files into a temporary folder. A content that starts with "->" makes a link.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			testkit.Must(t, os.Symlink(target, path))
		} else {
			testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return dir
}

func TestOnlyTheListenersThatAProcessHasOpenArePicked(t *testing.T) {
	found, err := readListeners(writeTree(t, map[string]string{"net/tcp6": tcp6Table, "fd/3": "->socket:[7]", "fd/4": "->socket:[9]", "fd/5": "->socket:[10]"}))
	if err != nil || fmt.Sprint(found) != "[[::1]:2375 127.0.0.1:2376]" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestWhatCannotBeReadUnderProcIsAnErrorAndNotAnAbsence(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"descriptors": {"fd": "not a folder"},
		"descriptor":  {"fd/3": "not a link"},
		"table":       {"net/tcp/file": ""},
		"row":         {"net/tcp": "heading\n0: short\n"},
	} {
		if found, err := readListeners(writeTree(t, files)); err == nil {
			t.Errorf("listeners with an unreadable %s: got %v", name, found)
		}
	}
	for name, files := range map[string]map[string]string{
		"name":         {"7/comm/file": ""},
		"command line": {"7/comm": "vmm\n", "7/cmdline/file": ""},
	} {
		if found, err := processesNamed(writeTree(t, files), []string{"vmm"}); err == nil {
			t.Errorf("processes with an unreadable %s: got %v", name, found)
		}
	}
	for _, files := range []map[string]string{{}, {"meminfo": "MemTotal: 8 kB\n"}} {
		if size, err := readAvailableMemory(writeTree(t, files)); err == nil {
			t.Errorf("memory from %v: got %d", files, size)
		}
	}
}

func TestZombiesAndEndedProcessesAreNotListed(t *testing.T) {
	found, err := processesNamed(writeTree(t, map[string]string{
		"7/comm": "vmm\n", "7/cmdline": "vmm\x00\x00--id\x00a\x00",
		"8/comm": "vmm\n", "8/cmdline": "",
		"9/comm": "vmm2\n", "9/cmdline": "vmm2\x00",
		"10/status": "", "sys/comm": "vmm\n",
	}), []string{"vmm"})
	if err != nil || fmt.Sprint(found) != "[{7 [vmm --id a]}]" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAvailableMemoryIsInBytes(t *testing.T) {
	size, err := readAvailableMemory(writeTree(t, map[string]string{"meminfo": "MemFree: 1 kB\nMemAvailable:    3 kB\nHugePages_Total: 0\n"}))
	if err != nil || size != 3072 {
		t.Errorf("got %d, %v", size, err)
	}
}

func TestThisProcessIsFoundByItsName(t *testing.T) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	found, err := ProcessesNamed(StatusField(string(status), "Name"))
	if err != nil || !slices.ContainsFunc(found, func(p Process) bool { return p.PID == os.Getpid() && slices.Equal(p.Args, os.Args) }) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAPropertyIsFlattenedToItsLeaves(t *testing.T) {
	// The bus gives a struct as a list of values of any type.
	got := flatten(reflect.ValueOf([][]any{{true, []string{"a", "b"}, uint64(4)}}))
	if !slices.Equal(got, []string{"true", "a", "b", "4"}) {
		t.Errorf("got %q", got)
	}
}
