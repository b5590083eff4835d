# The full image has a compiler, for platforms where better-sqlite3 has no prebuilt binary.
FROM node:24-bookworm AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund && npm rebuild better-sqlite3
COPY . .
# The bundler needs the development packages, so they are pruned afterwards and not left out.
RUN npm run prepare && npm prune --omit=dev --ignore-scripts --no-audit --no-fund
# The hub renders charts with Helm.
ARG HELM_VERSION=4.2.0
RUN archive=helm-v$HELM_VERSION-linux-$(dpkg --print-architecture).tar.gz \
  && curl -fsSL --remote-name-all https://get.helm.sh/$archive https://get.helm.sh/$archive.sha256sum \
  && sha256sum --check $archive.sha256sum \
  && tar -xzf $archive --strip-components=1 --wildcards '*/helm'

# e2e/deploy/image.ts lays its image out from this stage, and knows COPY --from, ENV, USER and CMD.
FROM node:24-bookworm-slim
COPY --from=build /src/package.json /app/package.json
COPY --from=build /src/node_modules /app/node_modules
COPY --from=build /src/dist/umbra-hub.js /app/bin/umbra-hub
COPY --from=build /src/dist/umbra-agent.js /app/bin/umbra-agent
COPY --from=build /src/dist/console /app/bin/console
COPY --from=build /src/helm /app/bin/helm
ENV PATH=/app/bin:/usr/local/bin:/usr/bin:/bin
ENV NODE_ENV=production
USER 65532:65532
CMD ["umbra-hub", "--help"]
