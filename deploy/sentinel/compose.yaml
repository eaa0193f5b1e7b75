# The Sentinel set-up on one Docker host. From the top of a checkout:
#   sudo deploy/make-secrets.sh 172.30.79.{11,12,13,21,22,23}
#   HOLDFAST_TLS=yes docker compose -f deploy/sentinel/compose.yaml up
#
# The addresses are fixed, because Sentinel knows a node by its address. Clients join the network
# `holdfast`, and ask 172.30.79.21, .22 and .23 on port 26379 for the service `locks`.
name: holdfast

x-secrets: &secrets
  type: bind
  source: ${HOLDFAST_SECRETS:-/etc/holdfast}
  target: /etc/holdfast
  read_only: true
  bind: { create_host_path: false }

x-node: &node
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
    args:
      BASE: ${BASE:-redis:8.8}
  command: [sentinel/redis.conf]
  environment: &environment
    HOLDFAST_TLS: ${HOLDFAST_TLS:-}
    HOLDFAST_KEEP_USERS: ${HOLDFAST_KEEP_USERS:-}
  restart: unless-stopped

x-replica: &replica
  <<: *node
  environment:
    <<: *environment
    HOLDFAST_PRIMARY: 172.30.79.11 6379

x-sentinel: &sentinel
  <<: *replica
  command: [sentinel/sentinel.conf, --sentinel]
  depends_on: [node-1, node-2, node-3]

services:
  node-1:
    <<: *node
    volumes: ["node-1:/data", *secrets]
    networks: { holdfast: { ipv4_address: 172.30.79.11 } }
  node-2:
    <<: *replica
    volumes: ["node-2:/data", *secrets]
    networks: { holdfast: { ipv4_address: 172.30.79.12 } }
  node-3:
    <<: *replica
    volumes: ["node-3:/data", *secrets]
    networks: { holdfast: { ipv4_address: 172.30.79.13 } }
  sentinel-1:
    <<: *sentinel
    volumes: ["sentinel-1:/data", *secrets]
    networks: { holdfast: { ipv4_address: 172.30.79.21 } }
  sentinel-2:
    <<: *sentinel
    volumes: ["sentinel-2:/data", *secrets]
    networks: { holdfast: { ipv4_address: 172.30.79.22 } }
  sentinel-3:
    <<: *sentinel
    volumes: ["sentinel-3:/data", *secrets]
    networks: { holdfast: { ipv4_address: 172.30.79.23 } }

volumes:
  node-1:
  node-2:
  node-3:
  sentinel-1:
  sentinel-2:
  sentinel-3:

networks:
  holdfast:
    name: holdfast
    ipam:
      # Other containers get their addresses from the upper half.
      config: [{ subnet: 172.30.79.0/24, ip_range: 172.30.79.128/25 }]
