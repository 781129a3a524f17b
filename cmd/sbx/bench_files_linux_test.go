package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/runs/inputs"
)

// sourceTree has its files twenty to a folder, four folders deep.
func sourceTree(b *testing.B, files, fileSize int) string {
	top, content := filepath.Join(b.TempDir(), "src"), bytes.Repeat([]byte("return\n\n"), fileSize/8)
	for i := range files {
		writeFile(b, fmt.Sprintf("%s/module%d/internal/part%d/package%d/file%d.go", top, i/2000, i/200%10, i/20%10, i%20), content)
	}
	return top
}

// BenchmarkInputs has sizes in files, of 2 KB each. Every launch scans, and only the first with that content bakes.
func BenchmarkInputs(b *testing.B) {
	scale(b, 10_000, func(b *testing.B, size int) jobs {
		top := sourceTree(b, size, 2000)
		job := config.Job{Inputs: map[string]string{"/src": top}, Exclude: []string{"*.o", "node_modules"}}
		scan := func(b *testing.B, cache string) *inputs.Set {
			set, err := inputs.Scan(b.Context(), job, inputs.Options{Cache: cache})
			if must(b, err); set.Size() != int64(size)*2000 || set.Key() == "" {
				b.Fatalf("scanned %d bytes", set.Size())
			}
			return set
		}
		cache := b.TempDir()
		scan(b, cache)
		return jobs{
			{"scan", func(b *testing.B) { scan(b, b.TempDir()) }},
			{"scan-again", func(b *testing.B) { scan(b, cache) }},
			{"scan-and-bake", func(b *testing.B) { must(b, scan(b, b.TempDir()).WriteLayer(io.Discard)) }},
		}
	})
}

// BenchmarkTree has sizes in MB, in files of 8 KB. It measures both ends of sbx cp, without the way between them.
func BenchmarkTree(b *testing.B) {
	scale(b, 32, func(b *testing.B, size int) jobs {
		files := size * 1e6 / 8000
		top, packed := sourceTree(b, files, 8000), filepath.Join(b.TempDir(), "src.tar")
		pack := func(b *testing.B) {
			file, err := os.Create(packed)
			must(b, err)
			must(b, errors.Join(archive.Pack(file, top), file.Close()))
		}
		pack(b)
		unpack := func(extract func(stream io.Reader, dir string) error) func(*testing.B) {
			return func(b *testing.B) {
				file, err := os.Open(packed)
				must(b, err)
				must(b, errors.Join(extract(file, b.TempDir()), file.Close()))
			}
		}
		return jobs{
			{"pack", pack},
			{"pack-tar", func(b *testing.B) {
				succeed(b, exec.Command("tar", "-cf", packed, "-C", filepath.Dir(top), "src"))
			}},
			{"unpack-on-host", unpack(func(stream io.Reader, dir string) error {
				summary, err := archive.Unpack(stream, dir, archive.Limits{Bytes: 1 << 30, Entries: 100_000}, nil)
				if err == nil && summary.Files != files {
					err = fmt.Errorf("only some files were kept: %+v", summary)
				}
				return err
			})},
			{"unpack-in-guest", unpack(archive.UnpackTrusted)},
			{"unpack-tar", func(b *testing.B) { succeed(b, exec.Command("tar", "-xf", packed, "-C", b.TempDir())) }},
		}
	})
}
