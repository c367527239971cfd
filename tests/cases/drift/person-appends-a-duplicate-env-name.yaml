about: A second entry of a declared name overrides the first, so it is drift although the declared entry is intact.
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
        - name: app
          image: example.com/app:1
          env:
          - {name: A, value: x}
          - {name: B, value: 'y'}
then:
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"add","path":"/spec/template/spec/containers/0/env/-","value":{"name":"B","value":"z"}}]']
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].env[*].value}', equals: x y}
