# Plugyard with Postgres and an S3 server. docs/operations.md says what to put in .env.
name: plugyard

services:
  plugyard:
    build: .
    environment:
      PLUGYARD_PUBLIC_URL: ${PLUGYARD_PUBLIC_URL:?the address that clients use}
      PLUGYARD_WORKSPACE: ${PLUGYARD_WORKSPACE:?the name of your organisation}
      PLUGYARD_TRUSTED_PROXIES: ${PLUGYARD_TRUSTED_PROXIES:-172.16.0.0/12}
      PLUGYARD_DATABASE_URL: postgres://plugyard:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres:5432/plugyard
      PLUGYARD_STORAGE: s3://plugyard/objects
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ALLOW_HTTP: "true"
      AWS_ACCESS_KEY_ID: plugyard
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?make one with openssl rand -hex 24}
      PLUGYARD_LOG_FORMAT: ${PLUGYARD_LOG_FORMAT:-json}
      # Each is passed on if .env or the shell sets it.
      PLUGYARD_FORMER_URLS:
      PLUGYARD_OUTBOUND_PROXY:
      PLUGYARD_NO_PROXY:
      PLUGYARD_PROXY_RESOLVES:
      PLUGYARD_ALLOWED_TARGETS:
      PLUGYARD_SECRET_KEY:
      PLUGYARD_METRICS_TOKEN:
      PLUGYARD_KEEP_AUDIT_DAYS:
      PLUGYARD_KEEP_FETCH_DAYS:
      PLUGYARD_KEEP_WEBHOOK_DAYS:
      PLUGYARD_LOG:
      PLUGYARD_CLIENT_TIMEOUT:
      PLUGYARD_TOKEN_RATE:
      PLUGYARD_ADDRESS_RATE:
      PLUGYARD_INLINE_SIZE:
      PLUGYARD_INLINE_FILES:
      PLUGYARD_CA_CERTIFICATE:
      PLUGYARD_DOWNLOADS_DIR:
      PLUGYARD_MAX_ARCHIVE:
      PLUGYARD_MAX_UNPACKED:
      PLUGYARD_MAX_FILE:
      PLUGYARD_MAX_FILES:
      PLUGYARD_MAX_PATH:
      PLUGYARD_MAX_DEPTH:
      PLUGYARD_MAX_MANIFEST:
      PLUGYARD_MAX_DESCRIPTION:
      PLUGYARD_MAX_INSPECTION_TIME:
      PLUGYARD_MAX_MIRROR_SIZE:
      PLUGYARD_MAX_MIRROR_TIME:
    # For a TLS proxy on this machine.
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["scratch:/data"]
    depends_on:
      postgres: { condition: service_healthy }
      s3: { condition: service_healthy }
    healthcheck:
      test: [CMD, plugyard, ready]
      interval: 10s
      start_period: 60s
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: plugyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=postgres, --port=5432, --username=plugyard]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip=s3, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=100]
    environment:
      AWS_ACCESS_KEY_ID: plugyard
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}
    volumes: ["objects:/data"]
    # It makes the bucket, and passes once there is a disk to write to.
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          shell() { echo "$$1" | timeout 20 weed shell -master=s3:9333 -filer=s3:8888; };
          shell s3.bucket.list | grep -q plugyard || { shell 's3.bucket.create -name plugyard'; exit 1; };
          shell volume.list | grep -q hdd
      interval: 10s
      start_period: 120s
    restart: unless-stopped

volumes:
  scratch:
  database:
  objects:
