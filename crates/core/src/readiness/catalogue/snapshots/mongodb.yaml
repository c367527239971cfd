MongoDBCommunity.mongodbcommunity.mongodb.com:
  - expect: Ready
    status: {phase: Running}
  - expect: Progressing
    status: {phase: Pending}
  - expect: Failed
    status: {phase: Failed, message: no such secret}
