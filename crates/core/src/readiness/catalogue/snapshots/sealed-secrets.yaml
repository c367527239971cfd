SealedSecret.bitnami.com:
  - expect: Ready
    status: {conditions: [{type: Synced, status: 'True'}]}
  - expect: Ready
  - expect: Failed
    says: no key could decrypt it
    status: {conditions: [{type: Synced, status: 'False', message: no key could decrypt it}]}
