# Each host gets this as /etc/sbx/host.hcl. sbx fits the sizes that it leaves out to each machine.
runs {
  keep = "90d"
}
