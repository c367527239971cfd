apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: production
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform.git
    targetRevision: main
    path: clusters/production
  destination:
    name: in-cluster
  syncPolicy:
    automated:
      prune: true # removes the parts that a bundle no longer needs
