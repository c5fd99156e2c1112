# Two replicas. POSTGRES_PASSWORD is the password of either database.
#
#   export DOCUMENTS=/path/to/help POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f docs/deploy/compose.yaml up                      # PostgreSQL with pgvector
#
#   export SUPPORTBOT_DATABASE_URL=mysql://root:$POSTGRES_PASSWORD@mysql/support
#   export SUPPORTBOT_REDIS_URL=redis://redis
#   export SUPPORTBOT_VECTOR_URL=qdrant+http://qdrant:6333             # or milvus+http://milvus:19530
#   docker compose -f docs/deploy/compose.yaml --profile mysql --profile redis --profile qdrant up
#
# Any setting that is not passed on below goes in supportbot.env, beside this file.
x-supportbot: &supportbot
  build: {context: ../.., dockerfile: docs/deploy/Dockerfile}
  env_file: [{path: supportbot.env, required: false}]
  environment:
    SUPPORTBOT_DATABASE_URL: ${SUPPORTBOT_DATABASE_URL:-postgresql://postgres:${POSTGRES_PASSWORD:?}@database/postgres}
    SUPPORTBOT_VECTOR_URL: ${SUPPORTBOT_VECTOR_URL:-postgresql://postgres:${POSTGRES_PASSWORD:?}@database/postgres}
    SUPPORTBOT_REDIS_URL:
    SUPPORTBOT_API_KEY:
    SUPPORTBOT_JWT_SECRET:
    SUPPORTBOT_ADMIN_TOKEN:
    SUPPORTBOT_ALLOWED_ORIGINS:
    SUPPORTBOT_TRUSTED_PROXIES:
    SUPPORTBOT_LLM:
    SUPPORTBOT_LLM_BASE_URL:
    SUPPORTBOT_LLM_API_KEY:
    SUPPORTBOT_CONDENSE_LLM:
    SUPPORTBOT_WEBHOOK_URL:
    SUPPORTBOT_WEBHOOK_SECRET:
    SUPPORTBOT_SMTP_URL:
    SUPPORTBOT_TICKET_FROM:
    SUPPORTBOT_TICKET_TO:
    SUPPORTBOT_CHATWOOT_URL:
    SUPPORTBOT_CHATWOOT_TOKEN:
    SUPPORTBOT_CHATWOOT_SECRET:
    SUPPORTBOT_ZENDESK_CLIENT_ID:
    SUPPORTBOT_ZENDESK_CLIENT_SECRET:
    OPENAI_API_KEY:
    ANTHROPIC_API_KEY:
    GOOGLE_API_KEY:
  volumes: ["${DOCUMENTS:?}:/documents:ro"]

services:
  ingest:
    <<: *supportbot
    command: ingest /documents
    restart: on-failure:5  # until a store with no health check is up
    depends_on:
      database: {condition: service_healthy}
      mysql: {condition: service_healthy, required: false}
      milvus: {condition: service_healthy, required: false}

  bot:
    <<: *supportbot
    deploy: {replicas: 2}
    ports: ["127.0.0.1:8000-8001:8000"]  # for your proxy to balance
    stop_grace_period: 100s
    restart: unless-stopped
    depends_on:
      ingest: {condition: service_completed_successfully}

  database:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck: {test: pg_isready -h 127.0.0.1, interval: 2s, retries: 30}

  mysql:
    profiles: [mysql]
    image: mysql:8.4
    restart: unless-stopped
    command: --max-allowed-packet=128M
    environment: {MYSQL_ROOT_PASSWORD: "${POSTGRES_PASSWORD:?}", MYSQL_DATABASE: support}
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck: {test: mysqladmin ping -h 127.0.0.1, interval: 2s, retries: 60}

  redis:
    profiles: [redis]
    image: redis:8
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru"]

  qdrant:
    profiles: [qdrant]
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    volumes: ["qdrant:/qdrant/storage"]

  milvus:
    profiles: [milvus]
    image: milvusdb/milvus:v3.0.5
    restart: unless-stopped
    command: milvus run standalone
    environment: {DEPLOY_MODE: STANDALONE, ETCD_USE_EMBED: "true", ETCD_DATA_DIR: /var/lib/milvus/etcd, COMMON_STORAGETYPE: local}
    security_opt: ["seccomp:unconfined"]
    volumes: ["milvus:/var/lib/milvus"]
    healthcheck: {test: "curl -f http://localhost:9091/healthz", interval: 5s, retries: 40}

volumes: {data: {}, mysql: {}, qdrant: {}, milvus: {}}
