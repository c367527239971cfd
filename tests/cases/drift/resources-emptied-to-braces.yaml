about: A built-in struct that stays declared as {} loses its last field, and so does an emptyDir.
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
          resources:
            limits: {cpu: 1}
          securityContext: {runAsUser: 0}
        volumes:
        - name: t
          emptyDir: {medium: Memory}
then:
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"remove","path":"/spec/template/spec/containers/0/securityContext"}]']
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].securityContext.runAsUser}', equals: '0'}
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
          - name: app
            image: example.com/app:1
            resources: {}
            securityContext: {}
          volumes:
          - name: t
            emptyDir: {}
  expect: applied
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].resources}', equals: '{}'}
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].securityContext}', equals: '{}'}
  - {get: deployment/web, jsonpath: '{.spec.template.spec.volumes[0].emptyDir}', equals: '{}'}
