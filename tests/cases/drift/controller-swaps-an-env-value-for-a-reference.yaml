about: A declared value and a reference exclude each other, whoever made the swap.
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
then:
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"replace","path":"/spec/template/spec/containers/0/env/0","value":{"name":"A","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}}]', --field-manager=tuner]
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].env[0]}', equals: '{"name":"A","value":"x"}'}
