# The Sentinel set-up on one Docker host: docker compose -f deploy/sentinel/compose.yaml up
#
# The addresses are fixed, because Sentinel knows a node by its address. Clients join the network
# `holdfast`, and ask sentinel-1, sentinel-2 and sentinel-3 on port 26379 for the service `locks`.
name: holdfast

x-node: &node
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
    args:
      BASE: ${BASE:-redis:8.8}
  command: [holdfast-start, sentinel/redis.conf]
  restart: unless-stopped

x-replica: &replica
  <<: *node
  environment:
    HOLDFAST_PRIMARY: &primary 172.30.79.11 6379

x-sentinel: &sentinel
  <<: *node
  command: [holdfast-start, sentinel/sentinel.conf, --sentinel]
  environment:
    HOLDFAST_PRIMARY: *primary
  depends_on: [node-1, node-2, node-3]

services:
  node-1:
    <<: *node
    volumes: ["node-1:/data"]
    networks: { holdfast: { ipv4_address: 172.30.79.11 } }
  node-2:
    <<: *replica
    volumes: ["node-2:/data"]
    networks: { holdfast: { ipv4_address: 172.30.79.12 } }
  node-3:
    <<: *replica
    volumes: ["node-3:/data"]
    networks: { holdfast: { ipv4_address: 172.30.79.13 } }
  sentinel-1:
    <<: *sentinel
    volumes: ["sentinel-1:/data"]
    networks: { holdfast: { ipv4_address: 172.30.79.21 } }
  sentinel-2:
    <<: *sentinel
    volumes: ["sentinel-2:/data"]
    networks: { holdfast: { ipv4_address: 172.30.79.22 } }
  sentinel-3:
    <<: *sentinel
    volumes: ["sentinel-3:/data"]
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
