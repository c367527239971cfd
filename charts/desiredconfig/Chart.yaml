apiVersion: v2
name: desiredconfig
description: A Kubernetes operator that applies manifests, corrects drift and reports true readiness
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.31.0-0"
keywords: [operator, gitops, drift]
annotations:
  artifacthub.io/license: Apache-2.0
