apiVersion: v1
kind: Service
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
spec:
  # Headless: each replica has metrics of its own, so each must be scraped.
  clusterIP: None
  selector:
    {{- include "desiredconfig.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
