about: A handler that a controller put in place of the declared one has to go, although undeclared fields of controllers otherwise stay.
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
          livenessProbe:
            httpGet: {port: 80}
then:
- kubectl: [patch, deployment/web, --type=json, -p, '[{"op":"remove","path":"/spec/template/spec/containers/0/livenessProbe/httpGet"},{"op":"add","path":"/spec/template/spec/containers/0/livenessProbe/tcpSocket","value":{"port":80}},{"op":"add","path":"/spec/template/spec/containers/0/workingDir","value":"/srv"}]',
    --field-manager=tuner]
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].livenessProbe.tcpSocket}', equals: ''}
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].livenessProbe.httpGet.port}', equals: '80'}
  - {get: deployment/web, jsonpath: '{.spec.template.spec.containers[0].workingDir}', equals: /srv}
