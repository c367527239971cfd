# Comments on each pull request with what merging it would change in the cluster.
name: check
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: check-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  diff:
    # GitHub gives a fork's pull request no secrets, and its code must not run on your own runner.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # The runner reaches the API server, and has desiredconfig, git, gh, helm, kustomize and sops on its PATH.
    runs-on: self-hosted
    timeout-minutes: 15
    steps:
      # For a pull request, this checks out the result of the merge.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Compare with the cluster
        env:
          CHECK_KUBECONFIG: ${{ secrets.CHECK_KUBECONFIG }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          # A source that names no branch follows this one.
          git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$DEFAULT_BRANCH"
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv CHECK_KUBECONFIG > "$KUBECONFIG")
          ./check.sh --base "$GITHUB_BASE_REF" -o markdown > "$RUNNER_TEMP/comment.md"

      - name: Post the comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/comment.md"
