AtlasSchema.db.atlasgo.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: Applied}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: GettingDevDB}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: LintPolicyError}]}
