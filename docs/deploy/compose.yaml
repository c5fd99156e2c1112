# DOCUMENTS=/path/to/help POSTGRES_PASSWORD=... docker compose -f docs/deploy/compose.yaml up
x-supportbot: &supportbot
  build: {context: ../.., dockerfile: docs/deploy/Dockerfile}
  environment:
    SUPPORTBOT_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?}@database/postgres
    SUPPORTBOT_VECTOR_URL: postgresql://postgres:${POSTGRES_PASSWORD:?}@database/postgres
    SUPPORTBOT_API_KEY:
    SUPPORTBOT_ADMIN_TOKEN:
    SUPPORTBOT_ALLOWED_ORIGINS:
    SUPPORTBOT_TRUSTED_PROXIES:
  volumes: ["${DOCUMENTS:?}:/documents:ro"]

services:
  database:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck: {test: pg_isready -h 127.0.0.1, interval: 2s, retries: 30}

  ingest:
    <<: *supportbot
    command: ingest /documents
    depends_on:
      database: {condition: service_healthy}

  bot:
    <<: *supportbot
    deploy: {replicas: 2}
    ports: ["127.0.0.1:8000-8001:8000"]  # for your proxy to balance
    stop_grace_period: 100s
    restart: unless-stopped
    depends_on:
      ingest: {condition: service_completed_successfully}

volumes:
  data:
