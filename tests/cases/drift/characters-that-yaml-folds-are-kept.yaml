about: The server reads an apply as YAML, which would fold a next-line character into a space and refuse a delete character.
resources:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {a: "x\Ny", b: "\x7F", empty: ''}
check:
- {get: configmap/settings, jsonpath: '{.data.b}', equals: "\x7F"}
- {get: configmap/settings, jsonpath: '{.data.a}', equals: "x\Ny"}
then:
- kubectl: [patch, configmap/settings, --type=merge, -p, '{"data":{"empty":null}}']
  expect: drift
