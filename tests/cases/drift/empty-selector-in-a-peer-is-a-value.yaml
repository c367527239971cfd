about: An empty namespaceSelector opens a rule to all namespaces, so adding it is an edit and removing it is drift.
resources:
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: guard}
  spec:
    podSelector: {}
    ingress:
    - from:
      - podSelector: {}
then:
- resources:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: guard}
    spec:
      podSelector: {}
      ingress:
      - from:
        - podSelector: {}
          namespaceSelector: {}
  expect: applied
  check:
  - {get: networkpolicy/guard, jsonpath: '{.spec.ingress[0].from[0].namespaceSelector}', equals: '{}'}
- kubectl: [patch, networkpolicy/guard, --type=json, -p, '[{"op":"remove","path":"/spec/ingress/0/from/0/namespaceSelector"}]']
  expect: drift
  check:
  - {get: networkpolicy/guard, jsonpath: '{.spec.ingress[0].from[0].namespaceSelector}', equals: '{}'}
