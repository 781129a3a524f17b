//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sbx/internal/vm"
)

// ClaudeVersion is the release of Claude Code that sbx is tested with.
const ClaudeVersion = "2.1.358"

const (
	claudePackage = "@anthropic-ai/claude-code-linux-x64@" + ClaudeVersion
	claudeSHA256  = "b4867406bbf4053e627d466a46dde08b509962e4f0cd240deefc08ed440617d5" // of the program, not of its package
)

// ClaudeCLI returns the path of the pinned Claude Code for linux-x64, which it fetches with
// npm on the outer machine unless an intact copy is cached. An image needs glibc and bash to run it.
func ClaudeCLI(ctx context.Context) (path string, err error) {
	path = filepath.Join(vm.CacheDir, "claude-"+ClaudeVersion)
	if err := fetchProgram(ctx, claudePackage, claudeSHA256, path); err != nil {
		return "", fmt.Errorf("fetch Claude Code %s, which needs npm and its registry: %w", ClaudeVersion, err)
	}
	return path, nil
}

// fetchProgram takes the program out of an npm package, and runs none of the package's scripts.
func fetchProgram(ctx context.Context, npmPackage, wanted, destination string) error {
	if checkDigest(destination, wanted) == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(destination), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(destination), "npm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	pack := vm.Tool(ctx, "npm", "pack", "--ignore-scripts", npmPackage)
	pack.Dir = work
	if err := vm.RunTool(pack); err != nil {
		return err
	}
	archives, _ := filepath.Glob(filepath.Join(work, "*.tgz"))
	if len(archives) != 1 {
		return fmt.Errorf("npm pack left %d archives for %s", len(archives), npmPackage)
	}
	const member = "package/claude"
	if err := vm.RunTool(vm.Tool(ctx, "tar", "--no-same-owner", "-xzf", archives[0], "-C", work, member)); err != nil {
		return err
	}
	program := filepath.Join(work, member)
	if err := checkDigest(program, wanted); err != nil {
		return err
	}
	if err := os.Chmod(program, 0o755); err != nil {
		return err
	}
	return os.Rename(program, destination)
}

func checkDigest(path, wanted string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return err
	}
	if found := fmt.Sprintf("%x", digest.Sum(nil)); found != wanted {
		return fmt.Errorf("the program has SHA-256 %s, but the pin is %s", found, wanted)
	}
	return nil
}
