package catalog

import (
	"path/filepath"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/kata"
)

// Fingerprint is what a verification is bound to, part by part. A reboot or a new secret leaves it alone.
// Units and rules follow from sbx and the config, and the audit before each launch holds them to that.
type Fingerprint map[string]string

// TakeFingerprint reads the host's.
func TakeFingerprint(v *host.View, cfg config.Config) (Fingerprint, error) {
	// Where an archive came from, and how long records are kept, are no part of the boundary.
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
	files, err := kata.Installed(v)
	if err != nil {
		return nil, err
	}
	files = append(files, paths.Binary, paths.KataConfig)
	for _, name := range []string{"dockerd", "containerd"} {
		path, err := host.Programs.Get(v, name)
		if err != nil {
			return nil, err
		}
		files = append(files, path)
	}
	for _, path := range files {
		if fingerprint[filepath.Base(path)], err = host.Digests.Get(v, path); err != nil {
			return nil, err
		}
	}
	// A package may replace a daemon's file and leave the old one running. The test then says nothing of what the next start brings.
	for name, unit := range map[string]string{"dockerd": paths.DockerUnit, "containerd": paths.ContainerdUnit} {
		pid, err := host.MainPIDs.Get(v, unit)
		if err != nil {
			return nil, err
		}
		live, err := host.Digests.Get(v, host.ProcessPath(pid, "exe"))
		if err != nil {
			return nil, err
		}
		if live != "" && live != fingerprint[name] {
			fingerprint["the running "+name] = live
		}
	}
	return fingerprint, nil
}

// TakePortableFingerprint reads what an agent test is bound to, which is the same on any host with this sandbox.
// sbx's digest stands for the rules, the proxies and Kata's security settings, all of which it writes.
func TakePortableFingerprint(v *host.View, cfg config.Config) (fingerprint Fingerprint, err error) {
	fingerprint = flatten(config.Config{Kata: config.Kata{SHA256: cfg.Kata.SHA256}, Scopes: cfg.Scopes, Credentials: cfg.Credentials})
	fingerprint["sbx"], err = host.Digests.Get(v, paths.Binary)
	return fingerprint, err
}

// SameSoftware reports whether two portable fingerprints differ in policy at most.
func (f Fingerprint) SameSoftware(other Fingerprint) bool {
	return f["sbx"] == other["sbx"] && f["kata.sha256"] == other["kata.sha256"]
}

// ChangedSince names the parts that differ.
func (f Fingerprint) ChangedSince(earlier Fingerprint) []string { return differingKeys(earlier, f) }
