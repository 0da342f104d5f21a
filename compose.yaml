# Not run by the project's CI, which has no container engine. docs/operations.md explains the parts.
#
# Set PERFTRAIL_ARCHIVE, the AWS_ variables and CLICKHOUSE_PASSWORD in the environment. Then:
#   docker compose run --rm server token create --scope admin
#   docker compose up
x-perftrail: &perftrail
  build: .
  environment:
    PERFTRAIL_ARCHIVE: ${PERFTRAIL_ARCHIVE:?give s3://BUCKET/PREFIX}
    PERFTRAIL_CLICKHOUSE: http://perftrail@clickhouse:8123
    PERFTRAIL_CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?}
    PERFTRAIL_BROKERS:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_REGION:
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  clickhouse:
    image: clickhouse/clickhouse-server
    environment:
      CLICKHOUSE_USER: perftrail
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?}
    volumes: [clickhouse:/var/lib/clickhouse]
    healthcheck:
      test: wget --quiet --spider http://127.0.0.1:8123/ping
      interval: 2s
      retries: 60
  migrate:
    <<: *perftrail
    command: migrate up
    depends_on:
      clickhouse: { condition: service_healthy }
  server:
    <<: *perftrail
    ports: ["7878:7878"]
    volumes: [server:/data]
  ingest:
    <<: *perftrail
    command: serve --profiles-only
    ports: ["7878"]
    deploy: { replicas: 2 }
  consumer:
    <<: *perftrail
    command: consume
    profiles: [kafka]

volumes:
  clickhouse:
  server:
