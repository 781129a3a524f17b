//go:build linux

package lab

import (
	"context"
	"fmt"
	"io"
	"os"

	"sbx/internal/config"
	"sbx/internal/vm"
)

// KataVariable is the environment variable that chooses the lab's Kata: the
// path of a release archive, or "stand-in".
const KataVariable = "SBX_LAB_KATA"

// Kata is a release archive, which may be the stand-in.
type Kata struct {
	vm.Kata
	StandIn bool // its shim is runc, so it starts no VM
}

// OpenKata reads the version and digest of a .tar.zst release archive.
func OpenKata(path string) (Kata, error) {
	archive, err := vm.OpenKata(path)
	return Kata{archive, archive.Version == standInVersion}, err
}

// PinnedKata returns sbx's default Kata release, which it downloads on the outer
// machine unless an intact copy is cached. log may be nil.
func PinnedKata(ctx context.Context, log io.Writer) (Kata, error) {
	const version, arch = config.DefaultKataVersion, "amd64"
	pin, err := config.KataPin(version, arch)
	if err != nil {
		return Kata{}, err
	}
	kata, err := vm.FetchKata(ctx, config.Kata{Version: version, SHA256: pin, Source: config.KataURL(version, arch)}, log)
	if err != nil {
		return Kata{}, fmt.Errorf(`%w; to do without, set %s to the path of an archive or to "stand-in"`, err, KataVariable)
	}
	return Kata{Kata: kata}, nil
}

// ChooseKata returns the archive that KataVariable names or, if that is unset,
// the one from fallback: StandInKata or PinnedKata.
func ChooseKata(ctx context.Context, fallback func(context.Context) (Kata, error)) (Kata, error) {
	switch choice := os.Getenv(KataVariable); choice {
	case "":
		return fallback(ctx)
	case "stand-in":
		return StandInKata(ctx)
	default:
		kata, err := OpenKata(choice)
		if err != nil {
			return Kata{}, fmt.Errorf(`%s must name a .tar.zst of Kata or be "stand-in": %w`, KataVariable, err)
		}
		return kata, nil
	}
}

// String says whether the archive gives real microVMs.
func (k Kata) String() string {
	if k.StandIn {
		return "using the STAND-IN for Kata: its shim is runc, so there are no microVMs and the VM-boundary probes must fail"
	}
	return fmt.Sprintf("using Kata %s from %s, with real microVMs", k.Version, k.Path)
}
