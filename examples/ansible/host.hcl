# Each host gets this as /etc/sbx/host.hcl. What it leaves out is fitted to each machine.
runs {
  keep = "90d"
}
