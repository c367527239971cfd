about: Init containers run in list order, so a new order is drift.
resources:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - {name: app, image: 'example.com/app:1'}
        initContainers:
        - {name: a, image: 'example.com/app:1'}
        - {name: b, image: 'example.com/app:1'}
then:
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"move","from":"/spec/template/spec/initContainers/1","path":"/spec/template/spec/initContainers/0"}]']
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.initContainers[*].name}', equals: a b}
