project: MongoDB operators
groups: [mongodbcommunity.mongodb.com, mongodb.com]
rules:
  - target: {kinds: [MongoDBCommunity, MongoDB, MongoDBMultiCluster]}
    ready: self.status.phase == 'Running'
    failed: self.status.phase == 'Failed'
    quote: [/status/phase, /status/message]
