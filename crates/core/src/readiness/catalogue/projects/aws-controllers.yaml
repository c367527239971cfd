project: AWS Controllers for Kubernetes
groups: ['*.services.k8s.aws']
rules:
  - condition: {type: ACK.ResourceSynced}
    failed: self.status.conditions.exists(c, c.type == 'ACK.Terminal' && c.status == 'True')
