# A cluster to try: docker compose --file docker/compose.yaml up --build
name: shoal

x-shoal: &shoal
  image: shoal
  pull_policy: never
  environment:
    RSS_MASTER_ADDRESS: master:9097
    RSS_AUTH_SECRET_FILE: /run/shoal-secret/secret
  ulimits: { nofile: 65536 }
  # A decommissioned worker exits with 0, and must stay down.
  restart: on-failure

x-worker: &worker
  <<: *shoal
  command: [worker]
  depends_on: { master: { condition: service_healthy } }
  # Above rss.worker.drain.timeout and then rss.flush.timeout, within which it saves what is in memory.
  stop_grace_period: 360s

services:
  # Makes the cluster's secret once, and a token for Prometheus at each start.
  credentials:
    <<: *shoal
    build: { context: .., dockerfile: docker/Dockerfile }
    entrypoint: [sh, -ec]
    command:
      - |
        test -s "$$RSS_AUTH_SECRET_FILE" || (umask 077; shoal secret > "$$RSS_AUTH_SECRET_FILE")
        shoal token --user prometheus --ttl 365d > /run/shoal-token/prometheus
    healthcheck: { disable: true }
    restart: 'no'
    volumes: ['secret:/run/shoal-secret', 'token:/run/shoal-token']

  master:
    <<: *shoal
    command: [master]
    depends_on: { credentials: { condition: service_completed_successfully } }
    ports: ['127.0.0.1:9098:9098']
    volumes: ['secret:/run/shoal-secret:ro', 'master:/var/lib/shoal']

  worker-1:
    <<: *worker
    volumes: ['secret:/run/shoal-secret:ro', 'worker-1:/var/lib/shoal']
  worker-2:
    <<: *worker
    volumes: ['secret:/run/shoal-secret:ro', 'worker-2:/var/lib/shoal']
  worker-3:
    <<: *worker
    volumes: ['secret:/run/shoal-secret:ro', 'worker-3:/var/lib/shoal']

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    depends_on: { master: { condition: service_healthy } }
    ports: ['127.0.0.1:9090:9090']
    volumes:
      ['../deploy/monitoring:/etc/prometheus:ro', 'token:/run/shoal-token:ro', 'prometheus:/prometheus']

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this host may look, and nobody may sign in.
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_AUTH_DISABLE_LOGIN_FORM: 'true'
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/shoal/dashboard.json
    ports: ['127.0.0.1:3000:3000']
    volumes:
      - ../deploy/monitoring/dashboard.json:/etc/shoal/dashboard.json:ro
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro

volumes:
  secret:
  token:
  master:
  worker-1:
  worker-2:
  worker-3:
  prometheus:
