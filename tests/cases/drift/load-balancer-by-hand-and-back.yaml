about: All that a hand-made LoadBalancer brings along goes with it.
resources:
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec:
    selector: {app: web}
    ports:
    - {name: http, port: 80}
    type: ClusterIP
then:
- kubectl: [patch, service/web, --type=merge, -p, '{"spec":{"type":"LoadBalancer","externalTrafficPolicy":"Local","sessionAffinity":"ClientIP"}}']
  expect: drift
  check:
  - {get: service/web, jsonpath: '{.spec.type}', equals: ClusterIP}
  - {get: service/web, jsonpath: '{.spec.healthCheckNodePort}', equals: ''}
  - {get: service/web, jsonpath: '{.spec.sessionAffinity}', equals: None}
