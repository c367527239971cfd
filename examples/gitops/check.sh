#!/bin/sh
# The check for a pull request: shows what merging this checkout would change in the cluster.
set -eu
cd "$(dirname "$0")"

# Exit code 1 means differences, which is what a pull request is for. 2 is an error.
show() {
    echo "== $1/$2"
    desiredconfig diff "$2" -n "$1" -f "$3" || [ $? -eq 1 ]
}

show gitops cluster cluster
show staging web apps/web/staging
show production web apps/web/production
