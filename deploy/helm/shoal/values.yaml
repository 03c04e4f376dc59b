# Build docker/Dockerfile, push it, and name it here.
image:
  repository: shoal
  # Default: the chart's appVersion.
  tag: ''
  pullSecrets: []

# A Secret whose key "secret" is from "shoal secret". By default the chart makes one, and keeps it through upgrades.
# That needs Helm to reach the cluster, so name one if you apply the output of "helm template".
existingSecret: ''

# A Secret with tls.crt, tls.key and ca.crt, which turns TLS on. All daemons share the certificate for serverName.
tls:
  secretName: ''
  serverName: shoal

# Further settings for every daemon, such as "rss.worker.timeout: 60s".
settings: {}

clusterDomain: cluster.local

master:
  # 1, 3 or 5. An upgrade that changes it is refused.
  replicas: 3
  storage: { size: 10Gi, className: '' }
  resources:
    requests: { cpu: 500m, memory: 1Gi }
  nodeSelector: {}
  tolerations: []

worker:
  # A worker that a lower number removes is decommissioned first.
  replicas: 3
  # How long that may take. Kubernetes then ends the worker, whatever it still holds.
  decommissionSeconds: 3600
  # Volumes of each worker. Its pool takes 128 MiB for each, by default.
  disks: 1
  storage: { size: 100Gi, className: '' }
  resources:
    requests: { cpu: '1', memory: 1Gi }
  nodeSelector: {}
  tolerations: []
