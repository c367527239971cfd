about: Adoption removes a probe with its defaults and a label that kubectl apply declared, and keeps the replica count.
givenClientSide:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    labels: {old: x}
  spec:
    replicas: 3
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - name: app
          image: example.com/app:1
          livenessProbe:
            httpGet: {port: 80}
        serviceAccountName: old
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
check:
- {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].livenessProbe}', equals: ''}
- {get: deployment/web, jsonpath: '{.metadata.labels}', equals: ''}
- {get: deployment/web, jsonpath: '{.spec.replicas}', equals: '3'}
- {get: deployment/web, jsonpath: '{.spec.template.spec.serviceAccountName}', equals: ''}
then:
- kubectl: [patch, deployment/web, --type=merge, -p, '{"spec":{"revisionHistoryLimit":1}}']
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.revisionHistoryLimit}', equals: '10'}
