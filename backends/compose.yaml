# One Qdrant server for cbr, on loopback:
#   QDRANT_API_KEY=... docker compose -f backends/compose.yaml up -d
services:
  qdrant:
    image: qdrant/qdrant:v1.19.0
    restart: unless-stopped
    ports:
      - "127.0.0.1:6333:6333"
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?set QDRANT_API_KEY}
      QDRANT__SERVICE__JWT_RBAC: "true"
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - storage:/qdrant/storage

volumes:
  storage:
