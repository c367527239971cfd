about: kubectl rollout pause is no drift where the manifest does not declare paused, and outlasts a correction.
resources:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: app, image: 'app:1'}]
then:
- kubectl: [rollout, pause, deployment/web]
  expect: quiet
- kubectl: [set, env, deployment/web, DEBUG=1, --field-manager=k9s]
  expect: drift
  check:
  - {get: deployment/web, jsonpath: '{.spec.paused}', equals: 'true'}
