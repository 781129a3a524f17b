# An empty file is already a complete, hardened host. This one also lets the
# runs that ask for the scope "acme" reach one staging server.
scope "acme" {
  allow = ["staging.acme.example:443"]
}
