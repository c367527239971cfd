about: A kind with no schema at all keeps nulls and empty maps, and its labels still have owners.
given:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.bare.drift.example.com}
  spec:
    group: bare.drift.example.com
    scope: Namespaced
    names: {kind: Widget, plural: widgets}
    versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
resources:
- apiVersion: bare.drift.example.com/v1
  kind: Widget
  metadata: {name: one}
  spec:
    a: null
    b: {}
    c: {d: 1}
then:
- kubectl: [label, widgets.bare.drift.example.com/one, x=y]
  expect: drift
- kubectl: [patch, widgets.bare.drift.example.com/one, --type=merge, -p, '{"spec":{"b":null}}']
  expect: drift
  check:
  - {get: widgets.bare.drift.example.com/one, jsonpath: '{.spec.b}', equals: '{}'}
- resources:
  - apiVersion: bare.drift.example.com/v1
    kind: Widget
    metadata: {name: one}
    spec:
      b: {}
      c: {}
  expect: applied
  check:
  - {get: widgets.bare.drift.example.com/one, jsonpath: '{.spec}', equals: '{"b":{},"c":{}}'}
