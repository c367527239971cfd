Kafka.kafka.strimzi.io:
  - expect: Ready
    status: {conditions: [{type: Warning, status: 'True'}, {type: Ready, status: 'True'}]}
  - expect: Progressing
    says: NotReady=True
    status: {conditions: [{type: NotReady, status: 'True', reason: Creating}]}
  - expect: Progressing
    status: {conditions: [{type: NotReady, status: 'True', reason: TimeoutException}]}
  - expect: Failed
    status: {conditions: [{type: NotReady, status: 'True', reason: InvalidResourceException}]}
KafkaTopic.kafka.strimzi.io:
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: NotSupported}]}
