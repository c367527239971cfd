resources: [../base]
replicas:
  - {name: web, count: 1}
images:
  - {name: nginx, newTag: "1.28"}
