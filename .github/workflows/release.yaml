name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yaml
  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
      id-token: write
    env:
      GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - run: npm ci
      - name: Build the chart, the package and the plugin, before anything is published
        run: npm run release -- --tag "$GITHUB_REF_NAME" --image "ghcr.io/$GITHUB_REPOSITORY" --source "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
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
      - uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: REQUIRE_NOTICES=1
          push: true
          # The scanner's defaults leave out the list of the bundles' contents that the image carries.
          attests: type=sbom,SELECT_CATALOGERS=+sbom-cataloger
          provenance: mode=max
          tags: ${{ steps.meta.outputs.tags }}
          labels: ${{ steps.meta.outputs.labels }}
      - name: Publish the chart
        run: helm push release/mongo-[0-9]*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY,,}/charts"
      - name: Publish the plugin, and its krew manifest
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." release/*
      # Last, since a version of a package can never be published again.
      - name: Publish the package
        run: npm publish ./release/mongo-k8s-sidecar-*.tgz --provenance --access public
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
