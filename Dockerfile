FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/plugyard

# It has no Postgres of its own, so give it PLUGYARD_DATABASE_URL.
FROM debian:bookworm-slim
# Mirrors fetch with git.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/plugyard /usr/local/bin/
RUN install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
ENV PLUGYARD_LISTEN=0.0.0.0:8080 PLUGYARD_DATA_DIR=/data PLUGYARD_LOG_FORMAT=json
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["plugyard", "ready"]
ENTRYPOINT ["plugyard"]
CMD ["serve"]
