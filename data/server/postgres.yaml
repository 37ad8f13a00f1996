# docker compose --file compose.yaml --file postgres.yaml up --detach --build
services:
  slicewatch:
    environment:
      SLICEWATCH_DB: postgresql://slicewatch@postgres/slicewatch
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set a password for the database}
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: slicewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "slicewatch"]
      interval: 5s
    volumes:
      - postgres:/var/lib/postgresql/data

volumes:
  postgres:
