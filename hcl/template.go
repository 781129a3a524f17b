package hcl

import (
	"fmt"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"sbx/internal/config"
)

const template = `# This host, for sbx. Every block is optional: an empty file is a complete,
# hardened host. The sizes below were fitted to this machine.
# Next: "sudo sbx plan" shows what would change, and "sudo sbx apply" does it.

kata {
  version = %q
  vcpus = %d # of each microVM, at most 32
  memory = %q # of each microVM, before agents.memory is added

  # sha256 = "..." # required unless the version is a built-in pin
  # source = "/srv/kata.tar.zst" # a path or an https URL; default: the upstream release
}

# The host must hold concurrent x (kata.memory + memory).
agents {
  concurrent = %d
  memory = %q
}

# A file-backed thin pool holds the images and the guests' disks.
storage {
  size = %q
  container_disk = %q
}

# It must overlap nothing that this host needs to reach.
network {
  subnet = %q
}

# The secret itself never goes here: store it with "sudo sbx credential set".
credential %q {
  kind = %q
}

# The record of a run is removed this long after it ends. A run whose /out is larger than max_out fails.
# runs {
#   keep    = "30d"
#   max_out = "1GiB"
# }

# A run reaches the model and its scope, and nothing else.
# scope "acme" {
#   allow = ["staging.acme.example:443", "10.0.3.0/24:8080"]
# }

# A waiver accepts the failure of one control until a date. Reports show it.
# waiver "host.smt" {
#   reason  = "Single tenant"
#   expires = "2027-06-30"
# }
`

// Template writes the commented config of `sbx init`, given the empty config resolved for this machine.
func Template(resolved config.Config) []byte {
	return hclwrite.Format(fmt.Appendf(nil, template,
		resolved.Kata.Version, resolved.Kata.VCPUs, resolved.Kata.Memory.Exact(),
		resolved.Agents.Concurrent, resolved.Agents.Memory.Exact(),
		resolved.Storage.Size.Exact(), resolved.Storage.ContainerDisk.Exact(),
		resolved.Network.Subnet, config.DefaultCredential, config.APIKey))
}
