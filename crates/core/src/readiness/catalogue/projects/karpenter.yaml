project: Karpenter
groups: [karpenter.sh, karpenter.k8s.aws, karpenter.azure.com]
rules:
  # Ready is Unknown while something is awaited. A pool is not ready until its node class is.
  - target: {kinds: [NodeClaim, EC2NodeClass, AKSNodeClass]}
    condition: {type: Ready}
    failed: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
  - target: {kinds: [NodePool]}
    condition: {type: Ready}
    failed: self.status.conditions.exists(c, c.type == 'ValidationSucceeded' && c.status == 'False')
