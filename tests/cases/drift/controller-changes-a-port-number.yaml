about: A renumbered port keeps its name and so blocks the declared one, while another port from the same controller stays.
resources:
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec:
    selector: {app: web}
    ports:
    - {name: http, port: 80}
then:
- kubectl: [patch, service/web, --type=json, -p, '[{"op":"replace","path":"/spec/ports/0/port","value":81},{"op":"add","path":"/spec/ports/-","value":{"name":"mesh","port":15000}}]', --field-manager=tuner]
  expect: drift
  check:
  - {get: service/web, jsonpath: '{.spec.ports[*].port}', equals: 15000 80}
