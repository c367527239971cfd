Queue.sqs.services.k8s.aws:
  - expect: Ready
    status: {conditions: [{type: ACK.ResourceSynced, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: ACK.Recoverable, status: 'True'}, {type: ACK.ResourceSynced, status: 'Unknown'}]}
  - expect: Failed
    says: no such attribute
    status: {conditions: [{type: ACK.Terminal, status: 'True', message: no such attribute}]}
