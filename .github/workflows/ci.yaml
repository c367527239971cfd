name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the oldest supported Rust
        run: |
          version="$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - run: .ci/run

  package:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Build the image
        run: |
          version="${GITHUB_REF_NAME#v}"
          docker build --tag "desiredconfig:$version" .
          # The tag must be the crate's version, and the image must run with nothing else in it.
          test "$(docker run --rm --network none "desiredconfig:$version" --version)" = "desiredconfig $version"
          test "$(docker image inspect --format '{{.Size}}' "desiredconfig:$version")" -lt 25000000
          mkdir dist
          docker save --output "dist/desiredconfig-$version-image.tar" "desiredconfig:$version"
      - name: Package the chart
        run: helm package charts/desiredconfig --destination dist
      - uses: actions/upload-artifact@v4
        with:
          name: desiredconfig-${{ github.ref_name }}
          path: dist
          if-no-files-found: error
