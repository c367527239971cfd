project: KubeRay
groups: [ray.io]
rules:
  - target: {kinds: [RayCluster]}
    ready: self.status.state in ['ready', 'suspended']
    failed: self.status.state == 'failed'
  - target: {kinds: [RayJob]}
    ready: self.status.jobStatus == 'SUCCEEDED'
    failed: self.status.jobStatus == 'FAILED' || self.status.jobDeploymentStatus in ['Failed', 'ValidationFailed']
    quote: [/status/jobDeploymentStatus, /status/jobStatus, /status/message]
