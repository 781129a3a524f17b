package vmm

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/host"
	"sbx/kata"
)

// The names that Kata gives the guest's kernel and image within a jail.
const (
	jailedKernel = "/vmlinux"
	jailedImage  = "/rootfs"
)

// Kata boots each VM with empty drives of these names, and then puts the container's disk in the place of one.
var placeholderDrive = regexp.MustCompile(`^/drive_\d$`)

// bootConfig is the part of a jail's fcConfig.json that bears on the boundary.
type bootConfig struct {
	Source struct {
		Kernel string `json:"kernel_image_path"`
		Initrd string `json:"initrd_path"`
		Args   string `json:"boot_args"`
	} `json:"boot-source"`
	Drives []struct {
		Path     string `json:"path_on_host"`
		ReadOnly bool   `json:"is_read_only"`
	} `json:"drives"`
}

func (m process) bootProblems() ([]string, error) {
	// The VMM can write this file, so it is read with a view's limits.
	v := host.NewView(context.Background())
	defer v.Close()
	file, err := host.Files.Get(v, filepath.Join(m.jail, "fcConfig.json"))
	if err != nil {
		return nil, err
	}
	problems, err := bootConfigProblems(file.Data)
	if err != nil {
		return nil, fmt.Errorf("the jail's fcConfig.json is missing or damaged: %w", err)
	}
	// The shim mounts these in a namespace of its own, so only the VMM's root shows them.
	// Any installed release will do, since a run may outlast an upgrade.
	for _, boot := range [][2]string{{jailedKernel, kata.GuestKernel}, {jailedImage, kata.GuestImage}} {
		installed, _ := filepath.Glob(filepath.Join(m.releases, "*", boot[1])) // only a bad pattern fails
		if !slices.ContainsFunc(installed, func(path string) bool { return sameFile(m.proc+"/root"+boot[0], path) }) {
			problems = append(problems, "the jail's "+boot[0]+" is not that of an installed release")
		}
	}
	if !sameFile(m.proc+"/fd/1", os.DevNull) || !sameFile(m.proc+"/fd/2", os.DevNull) {
		problems = append(problems, "the VMM's output is not discarded")
	}
	return problems, nil
}

func bootConfigProblems(text []byte) ([]string, error) {
	var boot bootConfig
	if err := json.Unmarshal(text, &boot); err != nil {
		return nil, err
	}
	problems := kata.DangerousParams(boot.Source.Args)
	if boot.Source.Kernel != jailedKernel || boot.Source.Initrd != "" {
		problems = append(problems, fmt.Sprintf("it booted the kernel %q with the initrd %q", boot.Source.Kernel, boot.Source.Initrd))
	}
	if !slices.Contains(strings.Fields(boot.Source.Args), "8250.nr_uarts=0") {
		problems = append(problems, "the guest's serial driver is on")
	}
	if len(boot.Drives) == 0 || boot.Drives[0].Path != jailedImage || !boot.Drives[0].ReadOnly {
		return append(problems, "its first drive is not the guest image, read-only"), nil
	}
	for _, drive := range boot.Drives[1:] {
		if !placeholderDrive.MatchString(drive.Path) {
			problems = append(problems, fmt.Sprintf("it has the drive %q", drive.Path))
		}
	}
	return problems, nil
}
