# Qdrant for cbr, on loopback, with its telemetry off. Set QDRANT_API_KEY, and start
#   one server:   docker compose -f backends/compose.yaml up -d
#   three nodes:  docker compose -f backends/compose.yaml --profile cluster up -d node-1 node-2 node-3
x-settings: &settings
  QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?set QDRANT_API_KEY}
  QDRANT__SERVICE__JWT_RBAC: "true"
  QDRANT__TELEMETRY_DISABLED: "true"

x-server: &server
  image: qdrant/qdrant:v1.19.0
  restart: unless-stopped
  environment: *settings
  healthcheck:
    test: [CMD, bash, -c, "exec 3<> /dev/tcp/127.0.0.1/6333"]
    interval: 2s
    retries: 60

x-node: &node
  <<: *server
  profiles: [cluster]
  environment:
    <<: *settings
    QDRANT__CLUSTER__ENABLED: "true"
    # For collections that are created without settings of their own, as by `cbr add`.
    QDRANT__STORAGE__COLLECTION__REPLICATION_FACTOR: "3"
    QDRANT__STORAGE__COLLECTION__WRITE_CONSISTENCY_FACTOR: "2"

services:
  qdrant:
    <<: *server
    ports: ["127.0.0.1:6333:6333", "127.0.0.1:6334:6334"]
    volumes: ["storage:/qdrant/storage"]

  node-1:
    <<: *node
    command: [./entrypoint.sh, --uri, "http://node-1:6335"]
    ports: ["127.0.0.1:6343:6333", "127.0.0.1:6344:6334"]
    volumes: ["node-1:/qdrant/storage"]

  node-2:
    <<: *node
    command: [./entrypoint.sh, --uri, "http://node-2:6335", --bootstrap, "http://node-1:6335"]
    depends_on: { node-1: { condition: service_healthy } }
    ports: ["127.0.0.1:6353:6333", "127.0.0.1:6354:6334"]
    volumes: ["node-2:/qdrant/storage"]

  node-3:
    <<: *node
    command: [./entrypoint.sh, --uri, "http://node-3:6335", --bootstrap, "http://node-1:6335"]
    depends_on: { node-2: { condition: service_healthy } }
    ports: ["127.0.0.1:6363:6333", "127.0.0.1:6364:6334"]
    volumes: ["node-3:/qdrant/storage"]

volumes:
  storage:
  node-1:
  node-2:
  node-3:
