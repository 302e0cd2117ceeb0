name: daskresample

x-container: &container
  image: daskresample:local
  pull_policy: never
  init: true
  environment:
    DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786

services:
  scheduler:
    <<: *container
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
    command: [dask, scheduler, --host, scheduler, --port, "8786", --no-dashboard]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://scheduler:8787/health')"]
      interval: 5s
      retries: 12

  worker:
    <<: *container
    # Left to itself, Dask would take only one host core's share of the container's memory.
    command: [dask, worker, --nthreads, "1", --memory-limit, "${WORKER_MEMORY:-2g}", --no-dashboard]
    restart: on-failure
    depends_on:
      scheduler:
        condition: service_healthy
    deploy:
      replicas: ${WORKERS:-4}
      resources:
        limits:
          memory: ${WORKER_MEMORY:-2g}

  job:
    <<: *container
    command: [python, job.py]
    profiles: [job]
    depends_on: [worker]

networks:
  # Whoever reaches the scheduler can run code on it, so no port is published and the network has no way out.
  default:
    internal: true
