# The bundle is the same for every platform, so it is built without emulation.
FROM --platform=$BUILDPLATFORM node:24-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json LICENSE ./
COPY scripts scripts
COPY src src
RUN npm run build

FROM node:24-slim AS root
ARG REQUIRE_NOTICES=""
WORKDIR /build
COPY LICENSE scripts/image-root.mjs ./
COPY --from=build /build/dist dist
RUN node image-root.mjs /image

FROM scratch
ARG VERSION=dev
ARG REVISION=""
ARG SOURCE=""
LABEL org.opencontainers.image.title="mongo-k8s-sidecar" \
      org.opencontainers.image.description="Keeps a MongoDB replica set's members in step with its pods" \
      org.opencontainers.image.licenses="MIT" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}" \
      org.opencontainers.image.source="${SOURCE}"
COPY --from=root /image /
ENV PATH=/usr/local/bin
WORKDIR /app
USER 1000:1000
EXPOSE 9927
# V8 sizes its heap and compiles for throughput. A sidecar is mostly idle, and wants small memory instead.
ENTRYPOINT ["node", "--max-semi-space-size=1", "--optimize-for-size", "--no-opt", "--no-maglev", "/app/dist/main.js"]
