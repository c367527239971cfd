InnoDBCluster.mysql.oracle.com:
  - expect: Ready
    status: {cluster: {status: ONLINE, onlineInstances: 3}}
  - expect: Progressing
    status: {cluster: {status: ONLINE_PARTIAL, onlineInstances: 2}}
  - expect: Failed
    status: {cluster: {status: NO_QUORUM}}
