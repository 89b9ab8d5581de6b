# Two replicas on PostgreSQL, at the addresses that nginx.conf expects. Put the variables in .env, beside this file.
name: bulkhead

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  # For the variables that you add to config.yaml.
  env_file: .env
  environment:
    BULKHEAD_CONFIG: /opt/bulkhead/deploy/config.yaml
    # Each replica would otherwise generate its own, and lose it with its container.
    BULKHEAD_SECRET_KEY: ${BULKHEAD_SECRET_KEY:?set it in deploy/.env, to the output of openssl rand -hex 32}
    DATABASE_URL: postgres://bulkhead:${POSTGRES_PASSWORD}@postgres:5432/bulkhead
    PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8000}
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  # Calls drain, then shutdown callbacks run. Each may take 30 seconds.
  stop_grace_period: 90s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  one:
    <<: *replica
    ports: ["127.0.0.1:8000:8000"]

  two:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: bulkhead
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env, in letters and digits}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the temporary server that sets up a new volume answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bulkhead]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  database:
