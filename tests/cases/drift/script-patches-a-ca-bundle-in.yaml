about: A caBundle that an install script patches in with kubectl is no drift, and outlasts a correction.
resources:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: scripted-bundle}
  webhooks:
  - name: scripted.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: default, name: scripted}
then:
- kubectl: [patch, validatingwebhookconfiguration/scripted-bundle, --type=json, -p, '[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"YQ=="}]']
  expect: quiet
- kubectl: [patch, validatingwebhookconfiguration/scripted-bundle, --type=json, -p, '[{"op":"add","path":"/webhooks/0/timeoutSeconds","value":3}]']
  expect: drift
  check:
  - {get: validatingwebhookconfiguration/scripted-bundle, jsonpath: '{.webhooks[0].clientConfig.caBundle}', equals: YQ==}
