#cloud-config
# Sets up a Debian 13 machine with KVM at its first boot. Put in your package's URL and digest. See docs/fleet.md.
# Put no secret here: user data can be read back from the machine and from the cloud's API.

package_update: true
packages: [ca-certificates, curl]

write_files:
  - path: /etc/sbx/host.hcl
    permissions: "0644"
    content: |
      scope "acme" {
        allow = ["staging.acme.example:443"]
      }

# The lines are one script, so the first that fails ends it.
runcmd:
  - set -eu
  - curl --fail --silent --show-error --location --retry 5 --output /var/cache/sbx-host.deb https://files.acme.example/sbx-host.deb
  - echo 'DIGEST-FROM-SHA256SUMS  /var/cache/sbx-host.deb' | sha256sum --check --strict
  - apt-get install --yes --no-remove -o DPkg::Lock::Timeout=300 /var/cache/sbx-host.deb
  - /usr/bin/sbx apply --auto-approve
