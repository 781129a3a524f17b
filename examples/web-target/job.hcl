# Tests a web server that runs in a microVM of its own, which only this run's agent can reach:
#   sudo sbx run examples/web-target/job.hcl

job "web-target" {
  image = "sbx-agent:1" # from ../agent/Dockerfile
  model = "claude-sonnet-5"

  prompts = [<<-EOT
    Find out what the target "web" gives away to a visitor who has not logged in.
    Write each finding, with a request that shows it, to /out/report.md.
  EOT
  ]

  max_turns = 50
  timeout   = "30m"

  # It serves its own /etc, so that there is something to find. Put your image here.
  target "web" {
    image   = "sbx-agent:1"
    ports   = [8080]
    command = ["python3", "-m", "http.server", "8080", "--directory", "/etc"]
  }
}
