# One config for many hosts, which takes its sizes from each machine's facts:
#   sbx plan -c variables.hcl --var site=7 --var 'targets=["api", "web"]'

variable "site" {
  description = "Gives each site its own subnet."
  type        = number
  default     = 0

  validation {
    condition     = var.site >= 0 && var.site <= 255
    error_message = "A site is a number from 0 to 255."
  }
}

variable "targets" {
  description = "The staging servers that agents may reach."
  type        = list(string)
  default     = ["web"]
}

locals {
  concurrent = max(1, min(8, floor(facts.cpus / 4)))

  # facts.memory is in MiB. The host keeps a quarter.
  vm_memory = facts.memory * 3 / 4 / local.concurrent
}

kata {
  vcpus  = min(4, facts.cpus)
  memory = "${local.vm_memory / 2}MiB"
}

agents {
  concurrent = local.concurrent
  memory     = "${local.vm_memory / 2}MiB"
}

network {
  subnet = cidrsubnet("172.30.0.0/16", 8, var.site)
}

scope "staging" {
  allow = [for name in var.targets : "${name}.staging.acme.example:443"]
}
