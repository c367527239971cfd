Keycloak.k8s.keycloak.org:
  - expect: Ready
    status:
      conditions:
        - {type: Ready, status: 'True'}
        - {type: HasErrors, status: 'False'}
        - {type: RollingUpdate, status: 'False'}
  - expect: Ready
    status: {conditions: [{type: Ready, status: true}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'True'}, {type: RollingUpdate, status: 'True'}]}
  - expect: Progressing
    status:
      conditions: [{type: Ready, status: 'False'}, {type: HasErrors, status: 'True', message: Waiting for a pod}]
  - expect: Failed
    says: no such secret
    status: {conditions: [{type: Ready, status: 'False'}, {type: HasErrors, status: 'True', message: no such secret}]}
KeycloakRealmImport.k8s.keycloak.org:
  - expect: Ready
    status: {conditions: [{type: Done, status: 'True'}, {type: Started, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Done, status: 'False'}, {type: Started, status: 'True'}]}
  - expect: Failed
    status: {conditions: [{type: Done, status: 'False'}, {type: HasErrors, status: 'True'}]}
Keycloak.keycloak.org:
  - expect: Ready
    status: {phase: reconciling, ready: true}
  - expect: Progressing
    status: {phase: initialising, ready: false}
