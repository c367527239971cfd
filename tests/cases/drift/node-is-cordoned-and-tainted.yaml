about: A cordon and a taint are no drift of a Node whose manifest declares neither.
resources:
- apiVersion: v1
  kind: Node
  metadata:
    name: cordoned
    labels: {pool: spare}
then:
- kubectl: [cordon, cordoned]
  expect: quiet
- kubectl: [taint, node, cordoned, 'repair=yes:NoSchedule']
  expect: quiet
- kubectl: [label, --overwrite, node/cordoned, pool=other]
  expect: drift
  check:
  - {get: node/cordoned, jsonpath: '{.spec.unschedulable} {.spec.taints[?(@.key=="repair")].value}', equals: true yes}
