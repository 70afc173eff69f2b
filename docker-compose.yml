name: sublod

x-sublod: &sublod
  build: .
  init: true
  restart: unless-stopped
  environment: &settings # one with no value is taken from the shell, or from .env
    SUBLOD_REDIS_URL: redis://redis:6379/0
    SUBLOD_MAX_UPLOAD_MB:
    SUBLOD_MAX_ACTIVE_JOBS:
    SUBLOD_MAX_REQUESTS_PER_SECOND:
    SUBLOD_JOB_SECONDS:
    SUBLOD_UNIT_MEMORY_MB:
    SUBLOD_RETENTION_SECONDS:
    SUBLOD_LEASE_SECONDS:
    SUBLOD_LOG_LEVEL:
  depends_on:
    redis:
      condition: service_healthy

services:
  api:
    <<: *sublod
    environment:
      <<: *settings
      SUBLOD_API_KEYS: ${SUBLOD_API_KEYS:?set it to NAME:KEY, as docs/deployment.md says}
      SUBLOD_WEBHOOK_ALLOW: ${SUBLOD_WEBHOOK_ALLOW:-}
      SUBLOD_WEBHOOK_SECRET: ${SUBLOD_WEBHOOK_SECRET:-}
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *sublod
    command: [sublod, worker]
    healthcheck:
      disable: true # the API's check fails when no worker is alive

  redis:
    image: valkey/valkey:8
    command: [valkey-server, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction,
              --maxmemory, "${SUBLOD_STORE_MEMORY_MB:-4096}mb"]
    restart: unless-stopped
    volumes:
      - data:/data
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
      retries: 60

volumes:
  data:
