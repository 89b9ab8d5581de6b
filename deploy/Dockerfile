# From the top of the repository: docker build --file deploy/Dockerfile --tag bulkhead .
FROM denoland/deno:bin-2.9.10 AS deno

FROM debian:bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates tini \
  && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --home-dir /var/lib/bulkhead bulkhead \
  && install -d -o bulkhead -g bulkhead -m 0700 /var/lib/bulkhead /var/cache/bulkhead \
  && ln -s /opt/bulkhead/deploy/bulkhead /usr/local/bin/bulkhead
COPY --from=deno /deno /usr/local/bin/deno
COPY . /opt/bulkhead

ENV BULKHEAD_HOME=/var/lib/bulkhead \
  BULKHEAD_CACHE=/var/cache/bulkhead/builds \
  DENO_DIR=/var/cache/bulkhead/deno \
  DENO_NO_UPDATE_CHECK=1 \
  PORT=8000
USER 10001:10001
WORKDIR /var/lib/bulkhead
RUN deno run --quiet --permission-set=launcher /opt/bulkhead/deploy/prepare.ts

VOLUME /var/lib/bulkhead
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
  CMD deno eval "Deno.exit((await fetch('http://127.0.0.1:$PORT/healthz')).ok ? 0 : 1)"
# When the launcher ends, so does tini, and the kernel kills whatever is left in the container: even a sandbox that
# has stopped itself where kernel confinement is inactive.
ENTRYPOINT ["tini", "-g", "--", "bulkhead"]
CMD ["serve", "--host", "0.0.0.0"]
