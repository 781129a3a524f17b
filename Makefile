CACHE         := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sbx
GOLANGCI_PIN  := v2.16.0
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_PIN)/golangci-lint
CLAUDE_PIN    := $(shell sed -n 's/^const ClaudeVersion = "\(.*\)"/\1/p' lab/*.go)
CLAUDE        := $(CACHE)/claude-code-$(CLAUDE_PIN)/claude
LITELLM_PIN   := 1.108.22
LITELLM       := $(CACHE)/litellm-$(LITELLM_PIN)/bin/litellm
NFPM_PIN      := v2.49.2
NFPM          := $(CACHE)/nfpm-$(NFPM_PIN)/nfpm
VULNCHECK_PIN := v1.11.0
VULNCHECK     := $(CACHE)/govulncheck-$(VULNCHECK_PIN)/govulncheck
ANSIBLE_PIN   := 2.19.15
ANSIBLE       := $(CACHE)/ansible-$(ANSIBLE_PIN)/bin/ansible-playbook

TABLE     := $(CURDIR)/bin/scenarios.txt
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64

# scripts/setup puts a Go in the cache when the machine's own is too old.
export PATH := $(CACHE)/go/bin:$(PATH):/usr/sbin:/sbin
# Through env, so that make 4.3 looks the program up in the PATH above.
GO := env go
# The same for every target, so that they all share one compilation of each dependency.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

# Only the lab runs as root. It compiles the stand-in's shim, so it needs Go too.
ifneq ($(shell id -u),0)
AS_ROOT = sudo --preserve-env=SBX_LAB_KATA,SBX_LAB_AGENT_IMAGE,SBX_LAB_MBEDTLS,SBX_TEST_ANSIBLE,SBX_BENCH_DOCKER_BENCH,HTTPS_PROXY,https_proxy,http_proxy env "PATH=$(PATH)" "GOMODCACHE=$$($(GO) env GOMODCACHE)"
endif

E2E = $(GO) test -tags lab -count=1 $(if $(AS_ROOT),-exec "$$(printf "'%s' " $(AS_ROOT))")

.PHONY: build dist demo test short-scenarios scenarios test-full unit conversations browser fleet lint vet vulncheck bench bench-local bench-lab clean setup-go setup-lab

build: setup-go
	$(GO) build -ldflags "-s -w" -o bin/sbx ./cmd/sbx

# From the last commit, not the working tree.
dist: $(NFPM) setup-go
	@scripts/setup git
	NFPM="$(NFPM)" scripts/dist $(PLATFORMS)

demo: build setup-lab
	$(GO) build -o bin/lab ./lab/cmd/lab
	$(AS_ROOT) bin/lab demo

# The scenarios' table is shown again at the end, since it says whether real microVMs were used.
test: $(CLAUDE) build setup-lab
	@rm -f $(TABLE)
	$(MAKE) --jobs 2 short-scenarios unit conversations; status=$$?; cat $(TABLE); exit $$status

short-scenarios:
	$(E2E) -short -timeout 25m -v ./e2e -table $(TABLE)

test-full: unit conversations browser fleet scenarios

# ONLY picks scenarios by pattern, and LABS is how many run at once.
scenarios: $(ANSIBLE) build setup-lab
	@scripts/setup ssh
	SBX_TEST_ANSIBLE="$(ANSIBLE)" $(E2E) -timeout 8h -v $(if $(ONLY),-run 'Scenarios/$(ONLY)') ./e2e -labs $(or $(LABS),2)

unit: setup-go
	$(GO) test ./...

# The real Claude Code against mock providers, in a namespace with no network.
conversations: $(CLAUDE) setup-go
	SBX_TEST_CLAUDE="$(CLAUDE)" $(GO) test -run '^TestClaudeCode$$' ./proxies ./runs/harness/claude

# The HTML report in Chromium.
browser: setup-go
	@scripts/setup browser
	SBX_TEST_CHROMIUM=chromium $(GO) test -count=1 -run '^TestInChromium$$' ./report/page

# The Ansible role, against a mock sbx and a mock apt-get.
fleet: $(ANSIBLE) setup-go
	SBX_TEST_ANSIBLE="$(ANSIBLE)" $(GO) test -count=1 -run '^TestAnsibleRole$$' ./examples

lint: $(GOLANGCI_LINT) setup-go
	$(GOLANGCI_LINT) run

vet: setup-go
	$(GO) vet -tags lab ./...
	GOOS=darwin GOARCH=arm64 $(GO) vet ./cmd/sbx

# It fetches Go's vulnerability database, unless VULNDB names a copy, as file:///PATH.
vulncheck: $(VULNCHECK) setup-go
	env "$(VULNCHECK)" $(if $(VULNDB),-db "$(VULNDB)") ./cmd/sbx

# One package at a time, so that none disturbs another. BENCH picks benchmarks by pattern.
bench:
	$(MAKE) bench-local
	$(MAKE) bench-lab

bench-lab: build setup-lab
	$(E2E) -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 3h ./e2e

bench-local: $(LITELLM) setup-go
	@scripts/setup bench
	SBX_BENCH_LITELLM="$(LITELLM)" $(GO) test -p 1 -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 3s -timeout 30m ./...

clean:
	rm -rf bin dist

setup-go:
	@scripts/setup go "$(CACHE)"

# After setup-go, since two apt-gets cannot run at once.
setup-lab: setup-go
	@scripts/setup lab

$(GOLANGCI_LINT): | setup-go
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_PIN)

$(NFPM): | setup-go
	GOBIN=$(@D) $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_PIN)

$(VULNCHECK): | setup-go
	GOBIN=$(@D) $(GO) install golang.org/x/vuln/cmd/govulncheck@$(VULNCHECK_PIN)

$(ANSIBLE): | setup-go
	@scripts/setup venv
	python3 -m venv "$(dir $(@D))"
	"$(@D)/pip" install --quiet ansible-core==$(ANSIBLE_PIN)

# The package's install script would only link its native program into place.
$(CLAUDE): | setup-go
	@scripts/setup npm
	npm install --prefix "$(@D)" --ignore-scripts --no-audit --no-fund @anthropic-ai/claude-code@$(CLAUDE_PIN)
	ln -f "$(@D)"/node_modules/@anthropic-ai/claude-code-linux-*64/claude "$@"

$(LITELLM): | setup-go
	@scripts/setup bench
	python3 -m venv "$(dir $(@D))"
	"$(@D)/pip" install --quiet 'litellm[proxy]==$(LITELLM_PIN)'
