package catalog

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// Fingerprint is what a verification is bound to, part by part. A reboot or a new secret leaves it alone.
type Fingerprint map[string]string

// TakeFingerprint reads the host's: its config, its kernel, and each file that a domain manages or runs.
func (c Catalog) TakeFingerprint(v *host.View) (Fingerprint, error) {
	// Where an archive came from, and how long records are kept, are no part of the boundary.
	cfg := c.Config
	cfg.Kata.Source = ""
	cfg.Runs = config.Runs{}
	fingerprint := Fingerprint(flatten(cfg))
	for name, path := range map[string]string{"host kernel": paths.KernelRelease, "host kernel build": paths.KernelBuild} {
		file, err := host.Files.Get(v, path)
		if err != nil {
			return nil, err
		}
		fingerprint[name] = file.Text()
	}
	files, err := c.files(v)
	if err != nil {
		return nil, err
	}
	var digests []string
	for _, path := range files {
		digest, err := digestOf(v, path)
		if err != nil {
			return nil, err
		}
		if digest != "" { // an apply that removed a stray file has changed nothing
			fingerprint[path] = digest
			digests = append(digests, digest)
		}
	}
	// A package may replace a daemon's file and leave the old one running. The test then says nothing of what the next start brings.
	for _, daemon := range modules.DaemonServices {
		pid, err := host.MainPIDs.Get(v, daemon.Unit)
		if err != nil {
			return nil, err
		}
		live, err := host.Digests.Get(v, host.ProcessPath(pid, "exe"))
		if err != nil {
			return nil, err
		}
		if live != "" && !slices.Contains(digests, live) {
			fingerprint["the running "+daemon.Unit] = live
		}
	}
	return fingerprint, nil
}

// files needs no list of its own. The engine notes each file in the undo record before a resource writes it, and the domains name what they run.
func (c Catalog) files(v *host.View) (files []string, err error) {
	written, err := modules.Recorded(v, engine.UndoFile)
	if err != nil {
		return nil, err
	}
	for _, entry := range written {
		files = append(files, entry.Path)
	}
	for _, edit := range c.domains.Edits { // one that already had the settings was never written
		files = append(files, edit.File.Path)
	}
	programs := slices.Clone(c.domains.Programs)
	for _, tool := range c.domains.Tools {
		programs = append(programs, modules.OnPath(tool.Program))
	}
	for _, locate := range programs {
		found, err := locate(v)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// digestOf salts that of a file in /etc. It may hold someone's password, which a report's reader must not be able to test guesses at.
func digestOf(v *host.View, path string) (string, error) {
	if !strings.HasPrefix(path, "/etc/") {
		return host.Digests.Get(v, path)
	}
	file, err := host.Files.Get(v, path)
	if err != nil || !file.Exists {
		return "", err
	}
	machine, err := host.Files.Get(v, paths.MachineID)
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat(machine.Data, file.Data))), err
}

// TakePortableFingerprint reads what an agent test is bound to, which is the same on any host with this sandbox.
// sbx's digest stands for the rules, the proxies and Kata's security settings, all of which it writes. Policy is left to the scripted probes.
func TakePortableFingerprint(v *host.View, cfg config.Config) (Fingerprint, error) {
	return PortableFingerprintWith(v, cfg, paths.Binary)
}

// PortableFingerprintWith is that of a host to which the sbx at this path has applied the config.
func PortableFingerprintWith(v *host.View, cfg config.Config, sbx string) (Fingerprint, error) {
	digest, err := host.Digests.Get(v, sbx)
	return Fingerprint{"kata.sha256": cfg.Kata.SHA256, "sbx": digest}, err
}

// ChangedSince names the parts that differ. Files come last, since a changed setting explains the files that follow from it.
func (f Fingerprint) ChangedSince(earlier Fingerprint) []string {
	var settings, files []string
	for _, part := range differingKeys(earlier, f) {
		if filepath.IsAbs(part) {
			files = append(files, part)
		} else {
			settings = append(settings, part)
		}
	}
	return append(settings, files...)
}
