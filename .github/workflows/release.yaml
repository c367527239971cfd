# docs/contributing/releasing.md says what this publishes, and which settings it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install buildah
        env:
          BASE_REGISTRY: ${{ vars.BASE_REGISTRY }}
        run: |
          : "${BASE_REGISTRY:?set the variable BASE_REGISTRY}"
          sudo apt-get update -qq && sudo apt-get install -qq buildah
          echo "unqualified-search-registries = ['$BASE_REGISTRY']" | sudo tee /etc/containers/registries.conf.d/99-base.conf
      - name: Build and check the images and the binary
        run: sudo .ci/release build "${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.runner }}
          path: target/dist
          if-no-files-found: error
          retention-days: 7

  # Only this job has credentials, and it runs no dependency's code.
  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: release
    permissions:
      contents: write # creates the release
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: target/dist
          merge-multiple: true
      - name: Log in to the registry
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          : "${REGISTRY:?set the variable REGISTRY}"
          : "${USERNAME:?set the secret REGISTRY_USERNAME}" "${PASSWORD:?set the secret REGISTRY_PASSWORD}"
          printenv PASSWORD | buildah login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}"
          printenv PASSWORD | helm registry login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}"
      - name: Push the images and the chart
        run: .ci/release publish "${GITHUB_REF_NAME#v}" "$REGISTRY"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          changelog="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md"
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "Read the [changelog]($changelog) before you upgrade." \
            target/dist/assets/*
