NodeClaim.karpenter.sh:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}, {type: Drifted, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Launched, status: 'True'}, {type: Ready, status: 'Unknown'}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: UnhealthyDependents}]}
NodePool.karpenter.sh:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: NodeClassReady, status: 'False'}, {type: Ready, status: 'False'}]}
EC2NodeClass.karpenter.k8s.aws:
  - expect: Progressing
    status:
      conditions: [{type: SubnetsReady, status: 'False', reason: SubnetsNotFound}, {type: Ready, status: 'False'}]
