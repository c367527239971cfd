DNSSDServiceInstance.proclaim.dogmatiq.io:
  - expect: Ready
    status: {conditions: [{type: Advertised, status: 'True'}, {type: Discoverable, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Advertised, status: 'True'}]}
  - expect: Failed
    status: {conditions: [{type: Advertised, status: 'False', reason: AdvertiseError}]}
