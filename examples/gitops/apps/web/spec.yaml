# The fields of the DesiredConfig's spec that are not manifests.
serviceAccountName: deployer
progressDeadline: 5m
