about: A controller that writes a custom resource back respells its quantities, which is no drift.
given:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.amounts.drift.example.com}
  spec:
    group: amounts.drift.example.com
    scope: Namespaced
    names: {kind: Widget, plural: widgets}
    versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                memory:
                  x-kubernetes-int-or-string: true
                  anyOf:
                  - {type: integer}
                  - {type: string}
                  pattern: ^[0-9.]+(([KMGTPE]i)|[numkMGTPE])?$
resources:
- apiVersion: amounts.drift.example.com/v1
  kind: Widget
  metadata: {name: one}
  spec: {memory: 1024Mi}
then:
- kubectl: [patch, widgets.amounts.drift.example.com/one, --type=merge, -p, '{"spec":{"memory":"1Gi"}}', --field-manager=widget-controller]
  expect: quiet
- kubectl: [patch, widgets.amounts.drift.example.com/one, --type=merge, -p, '{"spec":{"memory":"1G"}}', --field-manager=widget-controller]
  expect: drift
