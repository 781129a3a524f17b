version: "2"

run:
  build-tags: [lab]

linters:
  default: standard
  enable: [errorlint, gocritic, misspell, revive, unparam]
  exclusions:
    # Unchecked Close, Remove and Fprint calls. A Close that ends a write must still be checked.
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sbx]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
