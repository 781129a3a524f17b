# The image that the example jobs name:
#   sudo docker build -t sbx-agent:1 examples/agent
# A run has no network beyond its scope, so install here whatever the task needs.

FROM node:22-trixie-slim AS cli
ARG CLAUDE_VERSION=2.1.358
# The package for each platform holds one native program, which needs no Node.
RUN npm pack --ignore-scripts "@anthropic-ai/claude-code-linux-$(node -p process.arch)@${CLAUDE_VERSION}" \
 && tar -xzf anthropic-ai-claude-code-*.tgz -C /opt package/claude

FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      build-essential ca-certificates curl git jq procps python3 \
 && rm -rf /var/lib/apt/lists/*
COPY --from=cli /opt/package/claude /usr/local/bin/claude
RUN claude --version
