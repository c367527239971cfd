#!/bin/sh
# Packs the app into the folder that Flux or Argo CD syncs. Commit the result.
set -eu
cd "$(dirname "$0")"

# Through a variable, so that a failure leaves the file as it was.
packed=$(desiredconfig pack web -n web -f apps/web/manifests --spec apps/web/spec.yaml)
printf '%s\n' "$packed" >clusters/production/web.yaml
