apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  labels:
    desiredconfig.dev/pack: web
  name: web
  namespace: web
spec:
  progressDeadline: 5m
  resources:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: web
      template:
        metadata:
          labels:
            app: web
        spec:
          containers:
          - image: nginx:1.27
            name: web
            ports:
            - containerPort: 80
              name: http
  - apiVersion: v1
    kind: Service
    metadata:
      name: web
    spec:
      ports:
      - name: http
        port: 80
        targetPort: http
      selector:
        app: web
  serviceAccountName: deployer
