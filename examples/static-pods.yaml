# Turns on webhook token authentication in kube-apiserver, on one control plane node after the other.
# It needs the agent (agent.enabled=true in the chart), and belongs in the operator's namespace.
# Put the webhook's kubeconfig at /etc/kubernetes/webhook/authentication.yaml on each node first. Without it the
# API server does not start, and the first node's agent puts the earlier file back.
apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: apiserver-webhook
spec:
  staticPods:
    - name: kube-apiserver
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      options:
        container: kube-apiserver
        set:
          authentication-token-webhook-config-file: /etc/kubernetes/webhook/authentication.yaml
          authentication-token-webhook-cache-ttl: 30s
      fields:
        spec:
          containers:
            - name: kube-apiserver
              volumeMounts:
                - name: webhook
                  mountPath: /etc/kubernetes/webhook
                  readOnly: true
          volumes:
            - name: webhook
              hostPath:
                path: /etc/kubernetes/webhook
                type: Directory
