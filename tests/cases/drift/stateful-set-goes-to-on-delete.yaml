about: OnDelete must clear the defaulted rollingUpdate block.
resources:
- apiVersion: apps/v1
  kind: StatefulSet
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
- resources:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: web}
    spec:
      updateStrategy: {type: OnDelete}
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          containers:
          - {name: app, image: 'example.com/app:1'}
  expect: applied
  check:
  - {get: statefulset/web, jsonpath: '{.spec.updateStrategy}', equals: '{"type":"OnDelete"}'}
