about: A container from a controller stays in its place, and one from a person goes.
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
then:
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"proxy","image":"example.com/proxy:1"}}]', --field-manager=injector]
  expect: quiet
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"debug","image":"example.com/sh:1"}}]']
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[*].name}', equals: proxy app}
- resources:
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
          - {name: app, image: 'example.com/app:2'}
  expect: applied
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[*].image}', equals: 'example.com/proxy:1 example.com/app:2'}
