# Everything is built before anything is published, and every job can be run again. npm's trust in this workflow names this file, so
# renaming the file stops the package from being published.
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
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 24
      - run: npm ci
      - name: Build the chart, the package and the plugin
        run: npm run release -- --tag "$GITHUB_REF_NAME" --image "ghcr.io/$GITHUB_REPOSITORY" --source "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - name: Check that the image builds
        uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: REQUIRE_NOTICES=1
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: release
          overwrite: true

  # The package goes first, because npm is the only service that must be set up beforehand, and so is the likeliest to refuse.
  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          # Trusted publishing needs npm 11.5.1 or later, which comes with Node 24.
          node-version: 24
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - name: Publish the package
        run: scripts/publish-package.sh release/*-mongo-k8s-sidecar-*.tgz

  image:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - id: meta
        uses: docker/metadata-action@v6
        with:
          images: ghcr.io/${{ github.repository }}
          tags: |
            type=semver,pattern={{version}}
            type=semver,pattern={{major}}.{{minor}}
      - name: Publish the image
        uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: REQUIRE_NOTICES=1
          push: true
          # By default the scanner ignores /app/sbom.cdx.json, the image's own list of the packages in its bundles.
          attests: type=sbom,SELECT_CATALOGERS=+sbom-cataloger
          provenance: mode=max
          tags: ${{ steps.meta.outputs.tags }}
          labels: ${{ steps.meta.outputs.labels }}
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - name: Publish the chart, which names that image
        run: helm push "release/mongo-${GITHUB_REF_NAME#v}.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY,,}/charts"

  github-release:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      # The release stays a draft until it has every file, because a repository can forbid changes to a published release.
      - name: Publish the plugin, its krew manifest and the other files
        run: |
          tag=$GITHUB_REF_NAME
          if ! is_draft=$(gh release view "$tag" --json isDraft --jq .isDraft); then
            gh release create "$tag" --draft --verify-tag --notes "See CHANGELOG.md."
            is_draft=true
          fi
          if [ "$is_draft" = true ]; then
            if [[ $tag == *-* ]]; then is_prerelease=true; else is_prerelease=false; fi
            gh release upload "$tag" --clobber release/*
            gh release edit "$tag" --draft=false --prerelease="$is_prerelease"
          fi
