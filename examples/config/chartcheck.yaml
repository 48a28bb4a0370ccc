# yaml-language-server: $schema=../../chartcheck.schema.json
version: 1
helm: [3, 4]
podSecurity: restricted

targets:
  - name: today
    kubeVersion: 1.34
  - name: next
    kubeVersion: 1.37

charts:
  - path: ../widgets
    release: shop
    namespace: retail

ignore:
  - rule: unknown-field
    chart: ../broken
    object: ConfigMap
    reason: Shows how a finding is left out.
