about: An empty Secret value is stored, and an empty protocol means TCP also as a list key.
resources:
- apiVersion: v1
  kind: Secret
  metadata: {name: login}
  stringData: {word: ''}
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec:
    selector: {app: web}
    ports:
    - {name: http, port: 80, protocol: ''}
then:
- kubectl: [patch, secret/login, --type=merge, -p, '{"data":{"word":null}}']
  expect: drift
  check:
  - {get: secret/login, jsonpath: '{.data}', equals: '{"word":""}'}
- kubectl: [patch, service/web, --type=json, -p, '[{"op":"replace","path":"/spec/ports/0/name","value":"web"}]']
  expect: drift
  check:
  - {get: service/web, jsonpath: '{.spec.ports[*].name}', equals: http}
