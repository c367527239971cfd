#!/bin/sh
# The check for a pull request: shows what merging this checkout would change in the cluster.
# Its arguments go to `desiredconfig diff`.

# Exit code 1 means differences, which is what a pull request is for. 2 is an error.
desiredconfig diff -A --checkout "$(dirname "$0")" "$@" || [ $? -eq 1 ]
