Upstream.gloo.solo.io:
  - expect: Ready
  - expect: Ready
    status: {state: 1}
  - expect: Progressing
    says: no such service
    status: {state: 3, reason: no such service}
  - expect: Failed
    status: {state: 2}
VirtualService.gateway.solo.io:
  - expect: Ready
    status: {statuses: {edge: {state: Accepted}}}
  - expect: Progressing
    status: {statuses: {edge: {state: Accepted}, inner: {reportedBy: gloo}}}
  - expect: Failed
    says: two hosts
    status: {statuses: {edge: {state: Rejected, reason: two hosts are the same}}}
