# Has agents with no network review source code. Each prompt gets a run of its own:
#   sudo sbx run examples/source-review/job.hcl

variable "source" {
  description = "The folder to review. It needs a \"make check\"."
  default     = "./parser"
}

job "source-review" {
  image = "sbx-agent:1" # from ../agent/Dockerfile
  model = "claude-sonnet-5"

  prompts = [
    for topic in ["memory safety", "truncated and malformed input"] :
    "${file("review.md")}\nConcentrate on ${topic}."
  ]

  inputs  = { "/src" = var.source }
  exclude = [".git", "*.o"]
  workdir = "/src"
  ready   = ["make", "-C", "/src", "check"]

  max_turns = 100
  timeout   = "1h"
}
