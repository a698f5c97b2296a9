# The whole system on one host. See docs/deploying.md.
name: oncepost

x-service: &service
  image: oncepost
  pull_policy: never
  volumes:
    - ${ONCEPOST_PROJECT:?Set ONCEPOST_PROJECT to the absolute path of the folder with oncepost.config.ts}:/app:ro
  env_file:
    - path: ${ONCEPOST_PROJECT}/.env
      required: false
  environment: &environment
    KAFKA_BROKERS: kafka:9092
    DATABASE_URL: postgres://oncepost@postgres/oncepost
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    REDIS_URL: redis://redis:6379
    # One port for all, so that one health check serves.
    ONCEPOST_INGRESS_PORT: 8080
    ONCEPOST_PROCESSOR_PORT: 8080
    ONCEPOST_DISPATCHER_PORT: 8080
    ONCEPOST_CONSOLE_PORT: 8080
  depends_on:
    kafka: { condition: service_healthy }
    migrate: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
    interval: 10s
    start_period: 60s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  ingress:
    <<: *service
    command: [ingress]
    # Put a proxy that ends TLS in front of this port.
    ports: ["127.0.0.1:${ONCEPOST_INGRESS_PORT:-8080}:8080"]

  processor:
    <<: *service
    command: [processor]

  dispatcher:
    <<: *service
    command: [dispatcher]

  console:
    <<: *service
    command: [console]
    environment:
      <<: *environment
      ONCEPOST_ROOT_TOKEN: ${ONCEPOST_ROOT_TOKEN:?Set ONCEPOST_ROOT_TOKEN to 20 or more random characters}
    ports: ["127.0.0.1:${ONCEPOST_CONSOLE_PORT:-8081}:8080"]

  migrate:
    <<: *service
    build: { context: ../.., dockerfile: infra/deploy/Dockerfile }
    pull_policy: build
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck: { disable: true }
    restart: "no"

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9092"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: oncepost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the passing server of the image's first start answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=oncepost]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  kafka:
  postgres:
