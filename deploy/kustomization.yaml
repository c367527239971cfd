# Generated from charts/desiredconfig by `cargo xtask generate`.
# No Namespace and no CRD: `kubectl delete -k` would take configs and their objects with those. The operator applies the CRD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - desiredconfig.yaml
