project: Ansible Automation Platform
groups: [tower.ansible.com]
rules:
  - target: {kinds: [AnsibleJob, AnsibleWorkflow]}
    ready: self.status.ansibleJobResult.status == 'successful'
    failed: self.status.ansibleJobResult.status in ['failed', 'error', 'canceled']
    quote: [/status/ansibleJobResult/status]
