about: Defaults that are derived into declared maps inside an atomic list are no drift, and a changed bound is.
resources:
- apiVersion: v1
  kind: LimitRange
  metadata: {name: bounds}
  spec:
    limits:
    - type: Container
      max: {cpu: 2, memory: 1Gi}
      default: {cpu: 1000m}
then:
- kubectl: [patch, limitrange/bounds, --type=json, -p, '[{"op":"replace","path":"/spec/limits/0/max/cpu","value":"4"}]']
  expect: drift
  check:
  - {get: limitrange/bounds, jsonpath: '{.spec.limits[0].max.cpu}', equals: '2'}
