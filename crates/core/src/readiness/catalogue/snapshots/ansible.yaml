AnsibleJob.tower.ansible.com:
  - expect: Ready
    status: {ansibleJobResult: {status: successful}}
  - expect: Progressing
    status: {ansibleJobResult: {status: pending}}
  - expect: Failed
    status: {ansibleJobResult: {status: failed}}
