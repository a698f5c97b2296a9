# The `oncepost` command, with no project in it. Build it from the repository's root:
#   docker build -f infra/deploy/Dockerfile -t oncepost .
# Then mount your project at /app, or copy it there in an image of your own.
FROM node:24-slim AS build
WORKDIR /opt/oncepost
COPY . .
RUN npm ci --omit=dev --ignore-scripts && npm run build
# The build's tools belong to the scripts workspace, and leave with it.
RUN rm -r scripts .turbo && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
COPY --from=build /opt/oncepost /opt/oncepost
RUN ln -s /opt/oncepost/packages/cli/bin/oncepost.js /usr/local/bin/oncepost
ENV NODE_ENV=production ONCEPOST_HOST=0.0.0.0
WORKDIR /app
# The image's `node` user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 8080 8081 8082 8083
ENTRYPOINT ["oncepost"]
CMD ["start"]
