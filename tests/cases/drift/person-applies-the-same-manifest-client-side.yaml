about: Client-side apply of the same values only adds its own annotation, while a field that it adds later is drift.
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
- kubectl: [apply, -f, '-']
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
  expect: quiet
- kubectl: [apply, -f, '-']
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
          - name: app
            image: example.com/app:1
            readinessProbe:
              httpGet: {port: 80}
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].readinessProbe}', equals: ''}
