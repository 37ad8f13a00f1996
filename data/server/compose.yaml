# docker compose up --detach --build. The secrets come from the environment, or from .env here.
name: slicewatch

services:
  slicewatch:
    build:
      context: ../..
      dockerfile: data/server/Dockerfile
    restart: unless-stopped
    init: true
    environment:
      SLICEWATCH_SIGN_IN: /etc/slicewatch/sign-in.yaml
      OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:?Set the secret of your OIDC client}
      SLICEWATCH_MASTER_KEY: ${SLICEWATCH_MASTER_KEY:?Set 32 or more random characters}
    volumes:
      - data:/data
      - ./sign-in.yaml:/etc/slicewatch/sign-in.yaml:ro

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: ["caddy", "reverse-proxy", "--from", "${DOMAIN:?Set the name of this server}", "--to", "slicewatch:8501"]
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data
    depends_on:
      slicewatch:
        condition: service_healthy

volumes:
  data:
  certificates:
