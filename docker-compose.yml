# Set REDIS_PASSWORD and FLOWER_LOGIN first: see docs/cluster.md.
name: outfold

x-outfold: &outfold
  build:
    context: .
    dockerfile: workers/Dockerfile
  init: true
  depends_on:
    redis:
      condition: service_healthy

x-broker: &broker
  OUTFOLD_BROKER: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD to a long random hex string}@redis:6379/0

x-worker: &worker
  <<: *outfold
  environment: *broker
  restart: unless-stopped
  stop_grace_period: 2m
  depends_on:
    # Flower sees nothing from before it started.
    flower:
      condition: service_healthy
  healthcheck:
    test: ["CMD", "outfold", "worker", "--check"]
    interval: 60s
    timeout: 30s
    start_period: 60s

services:
  redis:
    image: redis:8-alpine
    user: redis
    # The password goes in on standard input, so that no process list shows it.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        save ""
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD to a long random hex string}
    ports:
      - ${REDIS_ADDRESS:-127.0.0.1}:6379:6379
    restart: unless-stopped
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s

  flower:
    <<: *outfold
    command: ["outfold", "flower", "--address", "0.0.0.0", "--port", "5555"]
    environment:
      <<: *broker
      OUTFOLD_FLOWER_LOGIN: ${FLOWER_LOGIN:?set FLOWER_LOGIN to USER:PASSWORD}
    ports:
      - 127.0.0.1:5555:5555
    restart: unless-stopped
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:5555/healthcheck")
      interval: 5s
      start_period: 30s

  worker:
    <<: *worker
    command: ["outfold", "worker", "--queues", "train,mcmc", "--concurrency", "${SLOTS:-1}"]

  bandit-worker:
    <<: *worker
    command: ["outfold", "worker", "--queues", "bandit", "--concurrency", "${SLOTS:-1}"]

  # docker compose run --rm orchestrator ensemble data/diamonds.parquet --target price
  orchestrator:
    <<: *outfold
    profiles: ["submit"]
    entrypoint: ["outfold"]
    command: ["ensemble", "data/diamonds.parquet", "--target", "price"]
    user: ${RUN_AS:-1000:1000}
    working_dir: /job
    volumes:
      - .:/job
    environment:
      <<: *broker
      HOME: /tmp
