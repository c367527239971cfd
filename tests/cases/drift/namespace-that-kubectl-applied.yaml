about: The name label and the finalizer of a Namespace are no drift, and a label by hand is.
givenClientSide:
- apiVersion: v1
  kind: Namespace
  metadata: {name: drift-adopted}
resources:
- apiVersion: v1
  kind: Namespace
  metadata: {name: drift-adopted}
then:
- kubectl: [label, namespace/drift-adopted, x=y]
  expect: drift
  check:
  - {get: namespace/drift-adopted, jsonpath: '{.metadata.labels.x}', equals: ''}
