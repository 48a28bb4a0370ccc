# yaml-language-server: $schema=../../chartcheck.schema.json
version: 1
targets:
  - {name: staging}
  - {name: production, podSecurity: baseline}

# Losing data should stop a merge, though Helm would go ahead.
severity:
  destructive-delete: error

releases:
  - name: queues
    namespace: operators
    chart: queue-operator
    repo: https://charts.example.com
    version: 1.0.0
    args: [--create-namespace]
  - name: shop
    namespace: retail
    chart: shop
    repo: https://charts.example.com
    version: 1.1.0
    values: [values/shop.yaml]
    args: [--create-namespace, --wait]
    targets: [staging]
  - name: shop
    namespace: retail
    chart: shop
    repo: https://charts.example.com
    version: 1.0.0
    values: [values/shop.yaml, values/shop-production.yaml]
    args: [--create-namespace, --wait]
    targets: [production]
