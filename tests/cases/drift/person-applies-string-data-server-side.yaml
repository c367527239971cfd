about: Applied stringData changes data without taking it from its owner, and is drift all the same.
resources:
- apiVersion: v1
  kind: Secret
  metadata: {name: login}
  stringData: {word: alpha}
then:
- kubectl: [apply, --server-side, -f, '-']
  stdin:
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData: {word: beta, extra: x}
  expect: drift
  check:
  - {get: secret/login, jsonpath: '{.data}', equals: '{"word":"YWxwaGE="}'}
