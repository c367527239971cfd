about: An applied account name is mirrored into the old field, which nobody owns and which must go with it.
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
- kubectl: [apply, --server-side, -f, '-']
  stdin:
    apiVersion: apps/v1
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
          serviceAccountName: admin
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.serviceAccountName}', equals: ''}
