# Inquest and Postgres on one machine. docs/how-to/operations.md says how to start it.
name: inquest

services:
  inquest:
    build: .
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    ports: ["127.0.0.1:8080:8080"]
    environment:
      INQUEST_API_KEY: ${INQUEST_API_KEY:?set it to a long random string, such as the output of openssl rand -hex 24}
      INQUEST_DATABASE_URL: postgresql://inquest@postgres/inquest
      # Apart from the URL, so that it needs no percent-encoding.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
      # Passed on if they are set.
      INQUEST_MODEL:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    volumes: ["./docker/inquest.yaml:/etc/inquest/inquest.yaml:ro"]
    read_only: true
    tmpfs: [/tmp, "/home/inquest:uid=10001"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than worker.shutdown_grace_seconds, so that running tools finish.
    stop_grace_period: 75s

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: inquest
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=inquest]
      interval: 2s
      retries: 30

volumes:
  postgres:
