# Apache Kafka, Postgres and the worker, for development on one machine:
#
#   docker compose up --build
#   docker compose exec -T worker onceward send - < events.jsonl
#   docker compose --profile monitoring up --build    # with Prometheus, Alertmanager and Grafana
#
# Ports are published on loopback only. Kafka has no authentication here, and
# the Postgres password is "onceward" unless POSTGRES_PASSWORD is set (it goes
# into a URL, so keep to letters and digits).

x-onceward: &onceward
  build: .
  environment:
    ONCEWARD_DATABASE_URL: postgres://onceward:${POSTGRES_PASSWORD:-onceward}@postgres:5432/onceward?sslmode=disable
    ONCEWARD_BROKERS: kafka:19092
    ONCEWARD_HTTP_ADDR: 0.0.0.0:9464
    # With no value here, these come from your shell or .env if set there.
    ONCEWARD_TOPICS:
    ONCEWARD_GROUP:
    ONCEWARD_RETRY_SCHEDULE:
    ONCEWARD_RETRY_TOPIC:
    ONCEWARD_DLQ_TOPIC:
    ONCEWARD_ORDERING:
    ONCEWARD_IGNORE_TYPES:
    ONCEWARD_SETTLEMENT_TOPIC:
    OTEL_EXPORTER_OTLP_ENDPOINT:
    OTEL_EXPORTER_OTLP_PROTOCOL:
    OTEL_TRACES_SAMPLER:
    OTEL_TRACES_SAMPLER_ARG:
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers and the host reach the broker by different names.
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: onceward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-onceward}
      POSTGRES_DB: onceward
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP: while it initialises, the image runs a server on the socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onceward]
      interval: 2s
      timeout: 3s
      start_period: 60s

  setup:
    <<: *onceward
    command: [setup]
    healthcheck:
      disable: true
    depends_on:
      kafka:
        condition: service_healthy
      postgres:
        condition: service_healthy

  # Its health check is the image's, on /healthz.
  worker:
    <<: *onceward
    command: [run]
    ports:
      - 127.0.0.1:9464:9464
    restart: unless-stopped
    stop_grace_period: 45s
    depends_on:
      setup:
        condition: service_completed_successfully

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro

  # ALERTMANAGER_DIR names a folder with your copy of deploy/alertmanager/alertmanager.yml and its secrets.
  alertmanager:
    image: prom/alertmanager:v0.28.1
    profiles: [monitoring]
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ${ALERTMANAGER_DIR:-./deploy/alertmanager/local}:/etc/alertmanager:ro

  # Anyone who reaches the port may look, and nobody can sign in.
  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/onceward.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  kafka:
  postgres:
