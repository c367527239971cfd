# Installs an operator through the Operator Lifecycle Manager (OLM), then a resource for it to run.
# Deleting the config undoes that in reverse, so the operator is still there to finalize its resource.
# The logging operator and its API group are placeholders: put in those of your own.
apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: logging
spec:
  targetNamespace: logging
  progressDeadline: 20m
  resources:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: logging
        annotations:
          # A Namespace is otherwise kept. This one takes along what OLM installed in it.
          desiredconfig.dev/prune: delete
    - apiVersion: operators.coreos.com/v1
      kind: OperatorGroup
      metadata:
        name: logging
      spec:
        targetNamespaces: [logging]

    - apiVersion: operators.coreos.com/v1alpha1
      kind: Subscription
      metadata:
        name: cluster-logging
        annotations:
          desiredconfig.dev/wave: "1"
      spec:
        name: cluster-logging
        channel: stable
        source: catalog
        sourceNamespace: olm

    # Its kind does not exist until the operator is installed.
    - apiVersion: logging.example.com/v1
      kind: ClusterLogging
      metadata:
        name: instance
        annotations:
          desiredconfig.dev/wave: "2"
      spec:
        logStore:
          type: elasticsearch
          elasticsearch: {nodeCount: 3}

  # OLM creates these in answer to the Subscription. Wave 2 waits for them.
  waitFor:
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      name: clusterloggings.logging.example.com
      wave: 1
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      name: elasticsearches.logging.example.com
      wave: 1
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      # The rest of the name is a version that the catalog chooses.
      namePrefix: cluster-logging.v
      wave: 1

  readiness:
    - target: {kind: ClusterLogging}
      ready: self.status.logStore.elasticsearchStatus[0].clusterHealth == "green"
