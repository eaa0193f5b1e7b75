# Values for Bitnami's Redis chart: three pods, each with a node, a Sentinel and a volume.
# docs/install.md#kubernetes has the steps.
#
# The chart's own images of a fixed version are now in the repositories bitnamilegacy/redis and
# bitnamilegacy/redis-sentinel. Any image with glibc 2.34 and OpenSSL 3 can load the module.

# The chart's probes and hooks log in as the default user, which gets the password of `admin`.
# Leave auth.acl off: it gives `nopass` to a user whose password helm cannot read, as under `helm template`.
auth:
  existingSecret: holdfast
  existingSecretPasswordKey: admin

commonConfiguration: |-
  loadmodule /holdfast/libholdfast.so
  include /holdfast/users.conf
  # The chart can start a pod that has lost its disk as the primary, before the others can find it.
  # This keeps it from granting alone. Without volumes, also see docs/guarantees.md#disks-that-do-not-last.
  lock.quorum-nodes 3
  # For the exporter and the probe, with or without TLS.
  unixsocket /holdfast/server.sock
  unixsocketperm 660
  tcp-keepalive 30
  maxmemory-policy noeviction
  appendonly yes
  save ""

replica:
  replicaCount: 3
  persistence:
    enabled: true
    size: 1Gi
  # The chart's own limit on CPU would delay every grant.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  podLabels: { holdfast: node }
  # A pod without its old disk has no locks until it has joined the group. The next must not stop before that.
  customReadinessProbe:
    periodSeconds: 5
    timeoutSeconds: 5
    exec:
      command:
        - bash
        - -c
        - |
          ready=lock_is_member:1
          # Pod 0 has to be ready before there is a group, or no other pod would start.
          [[ $POD_NAME != *-0 ]] || ready+='|role:master'
          REDISCLI_AUTH=$(<"$REDIS_PASSWORD_FILE") redis-cli -s /holdfast/server.sock INFO replication lock | grep -E "^($ready)"

  initContainers:
    - name: holdfast
      # Put the name of your image here.
      image: holdfast-init
      args: [bitnami, "{{ .Values.sentinel.masterSet }}"]
      securityContext: &restricted
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
      volumeMounts:
        - &files { name: holdfast, mountPath: /holdfast }
        - { name: holdfast-secrets, mountPath: /etc/holdfast }
  extraVolumes:
    - { name: holdfast, emptyDir: {} }
    - { name: holdfast-secrets, secret: { secretName: "{{ .Values.auth.existingSecret }}" } }
  extraVolumeMounts: [*files]

  # The chart's own exporter would log in as the default user.
  sidecars:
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

sentinel:
  enabled: true
  masterSet: locks
  # The chart's own minute would outlast most leases. These are the times of ../sentinel/sentinel.conf.
  downAfterMilliseconds: 1250
  failoverTimeout: 3000
  parallelSyncs: 2
  # Otherwise a stopping primary can keep its clients paused for 20 s, if its own Sentinel exits first.
  redisShutdownWaitFailover: false
  resources:
    requests: { cpu: 50m, memory: 64Mi }
  extraVolumeMounts: [*files]
  preExecCmds:
    - cat /holdfast/sentinel-users.conf >>/opt/bitnami/redis-sentinel/etc/prepare-sentinel.conf || exit

networkPolicy:
  extraIngress:
    - ports: [{ port: 9121 }]

# With tls.enabled, clients log in by password.
tls:
  authClients: false
