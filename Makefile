CACHE         := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sbx
GOLANGCI_PIN  := v2.15.0
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_PIN)/golangci-lint

# scripts/setup puts a Go in the cache when the machine's own is too old.
export PATH := $(CACHE)/go/bin:$(PATH):/usr/sbin:/sbin
# Through env, so that make 4.3 looks the program up in the PATH above.
GO := env go

# Only the lab runs as root. It compiles the stand-in's shim, so it needs Go too.
ifneq ($(shell id -u),0)
AS_ROOT = sudo --preserve-env=SBX_LAB_KATA,HTTPS_PROXY,https_proxy,http_proxy env "PATH=$(PATH)" "GOMODCACHE=$$($(GO) env GOMODCACHE)"
endif

E2E = $(GO) test -tags lab -count=1 $(if $(AS_ROOT),-exec "$$(printf "'%s' " $(AS_ROOT))")

.PHONY: build demo test test-full unit lint vet bench clean setup-go setup-lab

build: setup-go
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags "-s -w" -o bin/sbx ./cmd/sbx

demo: build setup-lab
	$(GO) build -o bin/lab ./internal/lab/cmd/lab
	$(AS_ROOT) bin/lab demo

test: unit build setup-lab
	$(E2E) -short -timeout 22m -v ./e2e

test-full: unit build setup-lab
	$(E2E) -timeout 3h -v ./e2e

unit: setup-go
	$(GO) test ./...

lint: $(GOLANGCI_LINT) setup-go
	$(GOLANGCI_LINT) run

vet: setup-go
	$(GO) vet -tags lab ./...

bench: setup-go
	$(GO) test -run '^$$' -bench . ./...

clean:
	rm -rf bin

setup-go:
	@scripts/setup go "$(CACHE)"

# After setup-go, since two apt-gets cannot run at once.
setup-lab: setup-go
	@scripts/setup lab

$(GOLANGCI_LINT): | setup-go
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_PIN)
