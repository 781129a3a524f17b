package host

import (
	"os"
	"runtime"

	"sbx/internal/config"
)

// Machine gives the facts that a config may use. It needs no root. FreeDisk and Subnets are left to the caller.
var Machine = NewFact(func(*View) (config.Machine, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return config.Machine{}, err
	}
	memory, err := totalMemory()
	return config.Machine{Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), Memory: config.Size(memory), Hostname: hostname}, err
})
