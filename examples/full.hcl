# A host with 64GiB of memory. Every size is set, so sbx has none to choose.

kata {
  version = "4.3.1"
  # The digest of the amd64 archive. sbx has it built in, so this line is optional.
  sha256 = "66b35b06f6b41b56f8606ddf3ed3e5660b0971d1e309d903457c4056a0b9eff0"
  source = "/srv/kata-go-static-4.3.1-amd64.tar.zst"
  vcpus  = 4
  memory = "4GiB"
}

storage {
  size           = "200GiB"
  container_disk = "20GiB"
}

network {
  subnet = "172.30.0.0/24"
}

# The microVMs take 6 x (4GiB + 4GiB) = 48GiB.
agents {
  concurrent = 6
  memory     = "4GiB"
}

runs {
  keep = "90d"
}

credential "anthropic" {
  kind   = "api_key"
  models = ["claude-sonnet-5"]
}

credential "bedrock" {
  region = "us-east-1"
}

scope "acme" {
  allow = [
    "staging.acme.example:443",
    "10.0.3.0/24:8080",
  ]
}

waiver "host.smt" {
  reason  = "Single tenant"
  expires = "2027-06-30"
}
