ConstraintTemplate.templates.gatekeeper.sh:
  - expect: Ready
    status: {created: true, byPod: [{observedGeneration: 2}]}
  - expect: Progressing
    status: {created: true, byPod: [{observedGeneration: 1, errors: [{message: mended since}]}]}
  - expect: Failed
    says: rego_parse_error
    status: {created: false, byPod: [{observedGeneration: 2, errors: [{message: rego_parse_error}]}]}
K8sRequiredLabels.constraints.gatekeeper.sh:
  - expect: Ready
    status: {totalViolations: 3, byPod: [{observedGeneration: 2, enforced: true}]}
  - expect: Progressing
    status: {byPod: [{observedGeneration: 1, enforced: true}]}
