# Values for the official Valkey chart: a primary and two replicas, each with a volume. docs/install.md#kubernetes has the steps.
#
# This chart never fails over. Pod 0 is always the primary, and nothing is granted or renewed while it is away.

# The init container adds the users, and turns the default user off. The chart's `auth` cannot be on beside that.
auth:
  enabled: false

valkeyConfig: |-
  loadmodule /holdfast/libholdfast.so
  # The chart can start a pod that has lost its disk as the primary, before the others can find it.
  # This keeps it from granting alone. Without volumes, also see docs/guarantees.md#disks-that-do-not-last.
  lock.quorum-nodes 3
  # For the exporter, with or without TLS.
  unixsocket /holdfast/server.sock
  unixsocketperm 660
  tcp-keepalive 30
  maxmemory-policy noeviction

replica:
  enabled: true
  replicas: 2
  persistence:
    size: 1Gi

# Clients reach a new pod only after this probe, which the chart tries every ten seconds.
startupProbe:
  periodSeconds: 1
  failureThreshold: 120

podDisruptionBudget:
  enabled: true
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: { matchLabels: { holdfast: node } }
podLabels: { holdfast: node }

extraInitContainers:
  - name: holdfast
    # Put the name of your image here.
    image: holdfast-init
    args: [valkey, /data/conf/valkey.conf]
    securityContext: &restricted
      runAsNonRoot: true
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
    volumeMounts:
      - &files { name: holdfast, mountPath: /holdfast }
      - { name: holdfast-secrets, mountPath: /etc/holdfast }
      - { name: valkey-data, mountPath: /data }
extraVolumes:
  - { name: holdfast, emptyDir: {} }
  - { name: holdfast-secrets, secret: { secretName: holdfast } }
extraVolumeMounts: [*files]

# The chart's own exporter cannot take another user's password from a Secret.
extraContainers:
  - name: exporter
    image: ghcr.io/oliver006/redis_exporter:v1.88.0-alpine
    command: [sh, -c, 'REDIS_PASSWORD=$(cat /password) exec /redis_exporter']
    env:
      - { name: REDIS_ADDR, value: "unix:///holdfast/server.sock" }
      - { name: REDIS_USER, value: exporter }
      - { name: REDIS_EXPORTER_SCRIPT, value: /holdfast/holdfast.lua }
      # It would send the password to any address that a caller names.
      - { name: REDIS_EXPORTER_DISABLE_SCRAPE_ENDPOINT, value: "true" }
    ports: [{ name: metrics, containerPort: 9121 }]
    securityContext: *restricted
    volumeMounts:
      - *files
      - { name: holdfast-secrets, mountPath: /password, subPath: exporter }
