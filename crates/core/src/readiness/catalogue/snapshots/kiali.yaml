Kiali.kiali.io:
  - expect: Ready
    status: {conditions: [{type: Running, status: 'True', reason: Successful}, {type: Failure, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Running, status: 'True', reason: Running}]}
  - expect: Failed
    status:
      conditions: [{type: Running, status: 'False', reason: Running}, {type: Failure, status: 'True', reason: Failed}]
