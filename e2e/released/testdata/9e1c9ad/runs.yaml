# Each run is made in a copy of files/. Its report must have these results, with at least these keys and
# items, in any order. A key with no value must be there, with any value.
every target under both Helm majors:
  args: ci . -o json
  status: 0
  report:
    version: 1
    results:
      - &fresh
        chart: chart
        values: [extra.yaml]
        release: shop
        namespace: retail
        action: install
        verdict: pass
        helm:
        target: snapshot plain.json
        server: {version: "1.34", source: null}
        objects: 2
        findings: []
      - *fresh
      - &running
        target: snapshot releases.json
        action: upgrade
        verdict: pass
        changes: {changed: [{kind: Widget, namespace: retail, name: first}], unchanged: 1}
      - *running
      - &blank {target: a blank cluster, action: install, verdict: pass, server: {version: "1.36"}, ignored: 1}
      - *blank

an error fails:
  args: dryrun ./chart --target running --set tier=shop -o json
  status: 1
  report:
    results:
      - &immutable {action: upgrade, verdict: fail, findings: [{severity: error, rule: immutable-field}]}
      - *immutable

a warning fails when strict:
  args: dryrun ./chart --target fresh --set privileged=true --strict -o json
  status: 1
  report:
    results:
      - &refused {verdict: fail, findings: [{severity: warning, rule: pod-refused}]}
      - *refused

a finding says where to edit:
  args: dryrun ./chart --target fresh --helm-version 3 --set size=10 -o json
  status: 1
  report:
    results:
      - verdict: fail
        findings:
          - severity: error
            rule: invalid-object
            message:
            detail:
            field: spec.size
            schema:
            object: {apiVersion: example.com/v1, kind: Widget, namespace: retail, name: first}
            source:
              file: chart/templates/all.yaml
              line: 5
              column: 9
              endColumn: 27
              excerpt: "  size: {{ .Values.size }}"
              renderedAs: "10"
            value: {path: size}

a file that is no snapshot gives no verdict:
  args: dryrun ./chart --snapshot extra.yaml
  status: 2

a wrong flag gives no verdict:
  args: dryrun ./chart --no-such-flag
  status: 2
