project: Karpenter
groups: [karpenter.sh, karpenter.k8s.aws, karpenter.azure.com]
rules:
  # Ready is Unknown while something is awaited. A pool is not ready until its node class is. A subnet, a security
  # group or an image that is not found is looked for again.
  - target: {kinds: [NodeClaim, EC2NodeClass, AKSNodeClass]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      && !self.status.conditions.exists(c, c.status == 'False' && c.?reason.orValue('').endsWith('NotFound'))
  - target: {kinds: [NodePool]}
    condition: {type: Ready}
    failed: self.status.conditions.exists(c, c.type == 'ValidationSucceeded' && c.status == 'False')
