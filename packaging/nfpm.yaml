# scripts/dist runs nfpm in the folder where it has gathered the files, and sets the variables.
#
# There are no install scripts, no units and nothing under /etc. The units that sbx apply writes run
# their own copy of the program, so neither an upgrade nor a removal touches a live host.
name: sbx-host
version: ${VERSION}
version_schema: none
release: "1"
arch: ${GOARCH}
section: admin
maintainer: The sbx authors
license: MIT
description: |-
  microVM sandbox host for autonomous agents
  sbx sets up a Linux host with KVM so that each agent runs in a Firecracker
  microVM, tests that boundary, and signs a report.
depends: [ca-certificates]
# Docker's package has another program called sbx.
conflicts: [docker-sbx]
rpm:
  buildhost: sbx # or it would be the builder's name
contents:
  - { src: sbx, dst: /usr/bin/sbx }
  - { src: doc, dst: /usr/share/doc/sbx-host, type: tree }
  - { src: sbx.1.gz, dst: /usr/share/man/man1/sbx.1.gz }
  - { src: sbx.bash, dst: /usr/share/bash-completion/completions/sbx }
  - { src: sbx.fish, dst: /usr/share/fish/vendor_completions.d/sbx.fish }
  - { src: sbx.zsh, dst: /usr/share/zsh/vendor-completions/_sbx, packager: deb }
  - { src: sbx.zsh, dst: /usr/share/zsh/site-functions/_sbx, packager: rpm }
