version: "2"

run:
  tests: true

linters:
  default: none
  enable: [depguard, errcheck, govet, ineffassign, lll, staticcheck, unused]
  exclusions:
    presets: [std-error-handling]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    # A group of internal/ imports only those after it. docs/architecture.md has the order.
    depguard:
      rules:
        report:
          files: ["**/internal/report/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
        rehearsal:
          files: ["**/internal/rehearsal/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
        judge:
          files: ["**/internal/judge/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
            - pkg: github.com/chartcheck/chartcheck/internal/cluster
        plan:
          files: ["**/internal/plan/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
            - pkg: github.com/chartcheck/chartcheck/internal/cluster
            - pkg: github.com/chartcheck/chartcheck/internal/judge
        kube:
          files: ["**/internal/kube/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
            - pkg: github.com/chartcheck/chartcheck/internal/cluster
            - pkg: github.com/chartcheck/chartcheck/internal/judge
            - pkg: github.com/chartcheck/chartcheck/internal/plan
        support:
          files: ["**/internal/support/**", "!**/testenv/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
            - pkg: github.com/chartcheck/chartcheck/internal/cluster
            - pkg: github.com/chartcheck/chartcheck/internal/judge
            - pkg: github.com/chartcheck/chartcheck/internal/plan
            - pkg: github.com/chartcheck/chartcheck/internal/kube
        finding:
          files: ["**/internal/finding/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
            - pkg: github.com/chartcheck/chartcheck/internal/cluster
            - pkg: github.com/chartcheck/chartcheck/internal/judge
            - pkg: github.com/chartcheck/chartcheck/internal/plan
            - pkg: github.com/chartcheck/chartcheck/internal/support
            - pkg: github.com/chartcheck/chartcheck/internal/kube
        plain-data:
          files: ["**/internal/judge/**", "**/internal/plan/**", "**/internal/kube/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/sandbox
            - pkg: k8s.io/client-go/discovery
            - pkg: k8s.io/client-go/dynamic
            - pkg: k8s.io/client-go/kubernetes$
            - pkg: k8s.io/client-go/rest
        public:
          files: ["**/render/**", "**/sandbox/**", "!$test"]
          deny:
            - pkg: github.com/chartcheck/chartcheck/internal/command
            - pkg: github.com/chartcheck/chartcheck/internal/report
            - pkg: github.com/chartcheck/chartcheck/internal/rehearsal
            - pkg: github.com/chartcheck/chartcheck/internal/cluster
            - pkg: github.com/chartcheck/chartcheck/internal/judge
            - pkg: github.com/chartcheck/chartcheck/internal/plan

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
