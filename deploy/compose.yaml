# A fleet on one machine. deploy/README.md says which files to put beside this one.

x-fixbox: &fixbox
  image: ${FIXBOX_IMAGE:-fixbox}
  restart: unless-stopped
  stop_grace_period: 90s
  env_file: fixbox.env
  environment:
    FIXBOX_DATABASE_URL: postgresql+psycopg://fixbox:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/fixbox
    FIXBOX_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis/0
    FIXBOX_GITHUB__PRIVATE_KEY_FILE: /run/secrets/github-app
  secrets: [github-app]
  volumes:
    # Unnamed, so each container has its own: mirrors, caches and the key that signs its receipts.
    - /var/lib/fixbox
    - ./config.toml:/var/lib/fixbox/config.toml:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  networks: [default, storage]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  serve:
    <<: *fixbox
    # Only one service builds the image: two that write the same tag race.
    build:
      context: ..
      dockerfile: deploy/Containerfile
      args: [BASE, TOOLCHAINS]
    command: [serve, --no-worker, --no-link, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      # One line for a shell, since Podman splits the words of a list at their spaces.
      test: no_proxy=127.0.0.1 python3 -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"
      interval: 15s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *fixbox
    command: [worker]
    pull_policy: never
    deploy:
      replicas: 2
    # Docker's default profiles forbid the namespaces and mounts that a sandbox is made of.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=${APPARMOR_PROFILE:-unconfined}
      - ${UNMASK:-systempaths=unconfined}
    # Sandboxes get no cgroup of their own in a container, so these bound a worker's runs together.
    mem_limit: 8g
    pids_limit: 4096

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    # With none stated, Podman kills a container at once.
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: fixbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [storage]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fixbox]
      interval: 5s
      retries: 12

  redis:
    image: ${REDIS_IMAGE:-redis:7}
    restart: unless-stopped
    stop_grace_period: 10s
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in deploy/.env}
    # Messages only wake workers, so nothing is saved. The password stays out of the process list.
    command: [sh, -c, 'echo "requirepass $$REDISCLI_AUTH" > /tmp/redis.conf && exec redis-server /tmp/redis.conf --save ""']
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    networks: [storage]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 12

networks:
  storage:
    internal: true

volumes:
  database: {}

secrets:
  github-app:
    file: ./github-app.pem
