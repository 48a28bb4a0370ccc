- id: chartcheck
  name: chartcheck
  description: Check the charts that the changed files belong to. Builds chartcheck on first use.
  entry: chartcheck ci
  language: golang
  files: \.(ya?ml|json|tpl|txt|tgz)$|(^|/)(Chart\.lock|\.helmignore)$
  require_serial: true

- id: chartcheck-system
  name: chartcheck
  description: Check the charts that the changed files belong to, with the chartcheck on PATH.
  entry: chartcheck ci
  language: system
  files: \.(ya?ml|json|tpl|txt|tgz)$|(^|/)(Chart\.lock|\.helmignore)$
  require_serial: true
