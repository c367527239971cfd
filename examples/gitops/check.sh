#!/bin/sh
# The check for a pull request: shows what merging would change in the cluster.
set -eu
cd "$(dirname "$0")"

committed=$(cat clusters/production/web.yaml)
./pack.sh
if [ "$committed" != "$(cat clusters/production/web.yaml)" ]; then
    echo "clusters/production/web.yaml is stale: run pack.sh and commit the result" >&2
    exit 1
fi

# Exit code 1 means differences, which is what a pull request is for. 2 is an error.
desiredconfig diff -f clusters/production/web.yaml || [ $? -eq 1 ]
