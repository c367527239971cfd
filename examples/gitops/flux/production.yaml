apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: production
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./clusters/production
  interval: 10m
  prune: true # removes the parts that a bundle no longer needs
  wait: true # Ready only once each DesiredConfig is
  timeout: 6m
