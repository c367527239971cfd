project: Istio
groups: [install.istio.io, networking.istio.io, security.istio.io, sailoperator.io]
rules:
  - target: {kinds: [IstioOperator]}
    ready: self.status.status == 'HEALTHY'
    failed: self.status.status in ['ERROR', 'ACTION_REQUIRED']
    quote: [/status/status, /status/message]
  - target: {group: sailoperator.io, kinds: [Istio, IstioRevision, IstioCNI, ZTunnel]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'Reconciled' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Reconciled' && c.status == 'False')
  # Configuration has a status only where analysis is on. An error there may be a reference to what comes next.
  - target:
      kinds:
        [VirtualService, DestinationRule, Gateway, ServiceEntry, Sidecar, EnvoyFilter, AuthorizationPolicy,
         PeerAuthentication, RequestAuthentication]
    ready: |
      !self.?status.?validationMessages.orValue([]).exists(m, m.?level.orValue('') in ['ERROR', 'Error', 3])
      && !self.?status.?conditions.orValue([]).exists(c, c.type == 'Reconciled' && c.status != 'True')
    quote: [/status/validationMessages/0/type/code]
