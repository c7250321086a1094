# CLICKRANK_API_KEY=secret docker compose up --build
#
# Simulates a log, trains on it, serves on 127.0.0.1:8000 and learns from the feedback. For your own
# log, mount it in place of the volume `logs`, and remove the service `simulate` and the
# `depends_on` that names it.

x-clickrank: &clickrank
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  simulate:
    <<: *clickrank
    command: [simulate, /tmp/clicks.csv, --rows, "100000"]
    volumes: ["logs:/tmp"]

  train:
    <<: *clickrank
    command: [train, /logs/clicks.csv]
    volumes: ["logs:/logs:ro", "store:/store", "cache:/cache", /tmp]
    depends_on:
      simulate: {condition: service_completed_successfully}

  serve:
    <<: *clickrank
    command: [serve, --log-dir, /feedback]
    environment:
      CLICKRANK_API_KEY: "${CLICKRANK_API_KEY:?set it to a secret that clients will send}"
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["store:/store:ro", "feedback:/feedback", "cache:/cache"]
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      train: {condition: service_completed_successfully}

  learn:
    <<: *clickrank
    command: [learn, /feedback, --every, "600"]
    volumes: ["store:/store", "feedback:/feedback", "cache:/cache", /tmp]
    healthcheck: {disable: true}  # The image's check asks a server.
    restart: unless-stopped
    depends_on:
      train: {condition: service_completed_successfully}

volumes:
  logs:
  feedback:
  store:
  cache:
