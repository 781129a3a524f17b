package archive

import (
	"bytes"
	"io"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestPackAndUnpackTrusted(t *testing.T) {
	from, to := t.TempDir()+"/out", t.TempDir()
	write(t, from+"/a-largest", largeFile+1)
	write(t, from+"/b-large", largeFile)
	write(t, from+"/d/run", 2)
	check(t, os.Chmod(from+"/d/run", 0o750))
	check(t, os.Chmod(from+"/d", 0o710))
	check(t, os.Chtimes(from+"/d/run", time.Unix(9, 0), time.Unix(9, 0)))
	check(t, os.Symlink("d", from+"/link"))
	check(t, syscall.Mkfifo(from+"/pipe", 0o600))
	var stream bytes.Buffer
	check(t, Pack(&stream, from+"/"))
	wantList(t, describe(t, stream.Bytes()), "5 out/ 0", "5 out/d/ 0", "0 out/d/run 2", "2 out/link 0 d", "0 out/b-large 1048576", "0 out/a-largest 1048577")

	write(t, to+"/out/kept", 5)
	write(t, to+"/out/link", 5)
	check(t, os.Symlink("kept", to+"/out/b-large"))
	check(t, UnpackTrusted(bytes.NewReader(stream.Bytes()), to))
	wantList(t, listing(t, to+"/out"), "a-largest 1048577", "b-large 1048576", "d/", "d/run 2", "kept 5", "link -> d")
	run, _ := os.Stat(to + "/out/d/run")
	if folder, _ := os.Stat(to + "/out/d"); run.Mode() != 0o750 || run.ModTime().Unix() != 9 || folder.Mode().Perm() != 0o710 {
		t.Errorf("got %s at %s, in %s", run.Mode(), run.ModTime(), folder.Mode())
	}
	if UnpackTrusted(bytes.NewReader(stream.Bytes()[:512]), to) == nil || UnpackTrusted(bytes.NewReader(tarOf(t, file("../a", 0))), to+"/out") == nil {
		t.Error("a cut stream, or a name that leads out, was accepted")
	}
}

func TestPackOneFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/a", 1)
	var stream bytes.Buffer
	check(t, Pack(&stream, dir+"/a"))
	wantList(t, describe(t, stream.Bytes()), "0 a 1")
	if Pack(io.Discard, dir+"/gone") == nil {
		t.Error("a missing path was packed")
	}
}

// writerThen runs an action before its first write.
type writerThen struct {
	bytes.Buffer
	action func()
}

func (w *writerThen) Write(p []byte) (int, error) {
	if w.Len() == 0 {
		w.action()
	}
	return w.Buffer.Write(p)
}

func TestPackToleratesChange(t *testing.T) {
	for _, size := range []int64{0, 2 * largeFile} {
		dir := t.TempDir() + "/out"
		for _, name := range []string{"a", "gone", "link", "pipe"} {
			write(t, dir+"/"+name, largeFile)
		}
		w := writerThen{action: func() {
			check(t, os.Truncate(dir+"/a", size))
			for _, name := range []string{"gone", "link", "pipe"} {
				check(t, os.Remove(dir+"/"+name))
			}
			check(t, os.Symlink("a", dir+"/link"))
			check(t, syscall.Mkfifo(dir+"/pipe", 0o600))
		}}
		check(t, Pack(struct{ io.Writer }{&w}, dir))
		wantList(t, describe(t, w.Bytes()), "5 out/ 0", "0 out/a 1048576")
	}
}

func TestPackFilesystem(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"bin/a", "etc/hosts", "etc/passwd", "proc/1/environ", ".sbx/sbx", "note"} {
		write(t, root+"/"+name, 4)
	}
	check(t, os.Chmod(root+"/bin/a", 0o755|os.ModeSetuid))
	check(t, os.Link(root+"/bin/a", root+"/bin/b"))
	check(t, os.Symlink("bin", root+"/sbin"))
	var stream, layer bytes.Buffer
	mounts := map[string]bool{root: true, root + "/proc": true, root + "/etc/hosts": true}
	check(t, packFilesystem(&stream, root, mounts, []string{root + "/.sbx/", root + "/note"}))
	check(t, SanitiseLayer(&layer, &stream, roomy))
	wantList(t, describe(t, layer.Bytes()), "5 bin/ 0", "0 bin/a 4", "1 bin/b 0 bin/a", "5 etc/ 0", "0 etc/hosts 0", "0 etc/passwd 4", "5 proc/ 0", "2 sbin 0 bin")
	if h := headersOf(t, layer.Bytes())[1]; h.Mode != 0o4755 || h.Uid != os.Geteuid() {
		t.Errorf("got %+v", h)
	}
}
