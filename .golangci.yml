version: "2"

run:
  tests: true

linters:
  default: none
  enable: [errcheck, govet, ineffassign, staticcheck, unused]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
