//go:build lab

package e2e

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/paths"
	"sbx/internal/vm"
	"sbx/lab"
	"sbx/runs/record"
)

// byHand starts a guest of the same size as sbx's, with no check, filter or record. It prints at each line of its command, and when all is removed.
func byHand(flags, command string) string {
	return `docker run -d --name by-hand --network ` + paths.DockerNetwork + ` shell sleep 3000 >&2
		docker run --rm --runtime ` + paths.KataRuntime + ` --network container:by-hand --memory 128m ` + flags + ` shell sh -c ` + vm.Quote(command) + ` | ` + eachLine + `
		docker rm -f by-hand >&2; lap`
}

const eachLine = "while read -r; do lap; done"

func needsMicroVMs(b *testing.B) {
	if machine.Kata.StandIn {
		b.Skip("the stand-in starts no VM: set " + lab.KataVariable)
	}
	withImage(b)
}

func benchLaunch(b *testing.B) {
	needsMicroVMs(b)
	sh(b, "sbx run --image shell -- true") // the first launch of an image adds sbx to it
	var first, whole, escape row
	for range 5 {
		ours, peer := laps(b, "sbx run --image shell -- echo up | "+eachLine+"; lap"), laps(b, byHand("", "echo up"))
		first.add(ours[0], peer[0])
		whole.add(ours[1], peer[1])
	}
	b.Run("first-command", first.report)
	b.Run("until-removed", whole.report)
	test := laps(b, "sbx verify | { grep -m1 -q '^Step two'; lap; cat >&2; }; lap")
	escape.add(test[1]-test[0], median(whole.peers))
	b.Run("escape-test", escape.report)
}

// putSources makes a folder on the host of Go's own sources, the first that add up to a size.
func putSources(b *testing.B, folder string, size int) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	sources := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err = fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || size <= 0:
			return cmp.Or(err, fs.SkipAll)
		case name == "cmd": // much of it is generated, and would compress too well
			return fs.SkipDir
		case !entry.Type().IsRegular() || filepath.Ext(name) != ".go":
			return nil
		}
		data, err := fs.ReadFile(sources, name)
		if err != nil || bytes.Contains(data, []byte("PRIVATE KEY")) { // sbx would refuse it
			return err
		}
		size -= len(data)
		err = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))})
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	})
	if err := errors.Join(err, archive.Close()); err != nil {
		b.Fatal(err)
	}
	put(b, "/root/sources.tar", packed.String())
	sh(b, fmt.Sprintf("rm -rf %[1]s; mkdir %[1]s; tar -C %[1]s -xf /root/sources.tar", folder))
}

// benchInputs goes on to have each side read every file, since a guest finds those of a layer only as it asks for them.
func benchInputs(b *testing.B) {
	needsMicroVMs(b)
	putSources(b, "/root/sources", 16e6)
	sh(b, "mkdir -p /root/inputs; find /root/sources -type f -exec cat {} + >/root/all; split -n 500 /root/all /root/inputs/")
	const read = "echo up; test $(cat /src/* | wc -c) -ge 16000000 && echo read"
	file := job(b, "inputs", fmt.Sprintf("inputs = { \"/src\" = \"./inputs\" }\nready = [\"sh\", \"-c\", %q]", read), []string{"true"})
	ours := `log=$(sbx run --detach --json ` + file + ` | grep -o '/var/lib/sbx/runs/[0-9a-f]*')/ready.log
		for lines in 1 2; do
			until [ -s $log ] && mapfile said <$log && [ ${#said[@]} -ge $lines ]; do test ! -e ${log%/*}/result.json; read -rt 0.2 <>/root/never || true; done
			lap
		done
		sbx stop --all >&2`
	sh(b, "rm -f /root/never; mkfifo /root/never; sbx run "+file) // waiting on it starts no process, as sleep would
	var first, all row
	for range 3 {
		ours, peer := laps(b, ours), laps(b, byHand("--volume /root/inputs:/src", read))
		first.add(ours[0], peer[0])
		all.add(ours[1], peer[1])
	}
	b.Run("first-command", first.report)
	b.Run("all-read", all.report)
}

// idleRun starts a run that says its environment, and waits.
func idleRun(b *testing.B, flags string) record.Summary {
	run := only(b, sh(b, "sbx run --detach --json --image shell "+flags+" -- sh -c 'env; sleep 3000'"))
	b.Cleanup(func() { sh(b, "sbx stop "+run.ID) })
	until(b, fmt.Sprintf("grep -qs SBX_TOKEN %s/stdout || test -e %[1]s/result.json", run.Record))
	return run
}

func benchCopy(b *testing.B) {
	needsMicroVMs(b)
	putSources(b, "/root/sources", 32e6)
	id := idleRun(b, "").ID
	inGuest := "docker exec sbx-" + id + " "
	// A guest's first use of its memory and disk is slow, so neither side is timed on that.
	sh(b, "sbx cp /root/sources "+id+":/sources; "+inGuest+"sync; sync")
	files := sh(b, "find /root/sources -type f | wc -l")
	copyOut := func(script string) float64 {
		defer sh(b, "diff -r /root/sources /root/copy/sources; rm -r /root/copy")
		sh(b, "mkdir /root/copy")
		return timed(b, script)
	}
	copyIn := func(script string) float64 {
		sh(b, inGuest+"sh -c 'rm -r /sources; sync'; sync")
		defer sh(b, "test $("+inGuest+"find /sources -type f | wc -l) = "+files)
		return timed(b, script)
	}
	var out, in row
	for range 2 {
		out.add(copyOut("sbx cp "+id+":/sources /root/copy"), copyOut(inGuest+"tar -C / -c sources | tar -C /root/copy -x"))
		in.add(copyIn("sbx cp /root/sources "+id+":/sources"), copyIn("tar -C /root -c sources | docker exec -i sbx-"+id+" tar -C / -x"))
	}
	b.Run("out", out.report)
	b.Run("in", in.report)
}
