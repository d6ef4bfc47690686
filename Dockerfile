# .ci/compose runs the RUN, HEALTHCHECK and CMD lines outside Docker: keep each on one line, with relative paths.
FROM node:20.20.2-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
# With devDependencies: the compiler is one, and the example app imports others.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
RUN mkdir -p .belayer/blobs

# Not Alpine: Temporal's native worker needs glibc.
FROM node:20.20.2-bookworm-slim
# It also takes its TLS roots from the system, and the slim image has none.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
WORKDIR /app
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=node:node /app/.belayer .belayer
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json ./
COPY --from=build /app/assets assets
COPY --from=build /app/dist dist
COPY --from=build /app/examples examples
ENV NODE_ENV=production
USER node
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["node", "-e", "fetch('http://127.0.0.1:9464/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
CMD ["node", "dist/src/cli/main.js", "worker", "examples/shop/app.ts", "--metrics", "9464"]
