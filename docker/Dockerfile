# From the repository's root: docker build --file docker/Dockerfile --tag shoal .
FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc tsconfig.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY scripts scripts
COPY packages packages
COPY bench bench
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-bookworm-slim
# Each master of a group runs an etcd.
RUN apt-get update && apt-get install --yes --no-install-recommends etcd-server && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it covers.
RUN install -d -o 1000 -g 1000 /var/lib/shoal /run/shoal-secret /run/shoal-token && install -d /etc/shoal
WORKDIR /opt/shoal
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
COPY package.json LICENSE ./
COPY bin bin
ENV PATH=/opt/shoal/bin:$PATH RSS_HOME=/var/lib/shoal RSS_CONF_DIR=/etc/shoal
WORKDIR /var/lib/shoal
USER 1000:1000
EXPOSE 9096 9097 9098 9872
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["shoal", "health"]
# With no shell in between, the daemon is process 1 and gets SIGTERM itself.
ENTRYPOINT ["shoal"]
CMD ["master"]
