# Throwaway servers for the tests. Their data goes when the containers do.
#
#   docker compose up --wait
#   export MEMTOOLS_TEST_POSTGRES_URL=postgresql://postgres:memtools@127.0.0.1:5433/postgres
#   export MEMTOOLS_TEST_REDIS_URL=redis://127.0.0.1:6380
#   uv run pytest
#   docker compose down --volumes
services:
  postgres:
    image: pgvector/pgvector:pg18
    command: postgres -c fsync=off -c max_connections=300
    shm_size: 1gb # parallel index builds need more than Docker's 64 MB
    environment:
      POSTGRES_PASSWORD: memtools
    ports: ["127.0.0.1:5433:5432"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username postgres
      interval: 1s
      retries: 60

  redis:
    image: redis:8
    command: ["redis-server", "--save", "", "--databases", "1024"]
    ports: ["127.0.0.1:6380:6379"]
    healthcheck:
      test: redis-cli ping
      interval: 1s
      retries: 60
