about: A replace drops the stamp along with all other annotations, and what it added is still a hand edit.
resources:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {a: '1'}
then:
- kubectl: [replace, -f, '-']
  stdin:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {a: '2', b: '3'}
  expect: drift
  check:
  - {get: configmap/settings, jsonpath: '{.data}', equals: '{"a":"1"}'}
