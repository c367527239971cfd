about: A manifest that moves to another apiVersion keeps its object, and a field that it drops on the way still goes.
resources:
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: web}
  spec:
    scaleTargetRef: {kind: Deployment, name: absent, apiVersion: apps/v1}
    minReplicas: 2
    maxReplicas: 5
    targetCPUUtilizationPercentage: 50
then:
- resources:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {kind: Deployment, name: absent, apiVersion: apps/v1}
      maxReplicas: 5
  expect: applied
  check:
  - {get: horizontalpodautoscalers.v2.autoscaling/web, jsonpath: '{.spec.minReplicas}', equals: '1'}
