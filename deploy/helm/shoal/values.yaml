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

# For masters and workers alike, as both use the object store. Each role takes the same four lists for itself alone.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

# The chart makes NAME-master and NAME-worker, with these annotations, unless you name an account for both to use.
serviceAccount:
  name: ''
  annotations: {}

clusterDomain: cluster.local

# Of every Service. By default they have the cluster's first IP family.
service:
  ipFamilyPolicy: ''
  ipFamilies: []

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  # Those by which your Prometheus selects it.
  labels: {}
  interval: 15s
  # A Secret whose key "token" is from "shoal token", if rss.http.metrics.open is false.
  tokenSecret: ''
  # A Secret with tls.crt and tls.key for Prometheus, if rss.tls.mutual is true.
  certificateSecret: ''

master:
  # 1, 3 or 5. An upgrade that changes it is refused.
  replicas: 3
  storage: { size: 10Gi, className: '' }
  resources:
    requests: { cpu: 500m, memory: 1Gi }
  nodeSelector: {}
  tolerations: []
  # One with no labelSelector selects the pods of this role.
  topologySpreadConstraints:
    - { topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }

worker:
  # A worker that a lower number removes hands its data over first.
  replicas: 3
  # How long a hand-over may take. It sets rss.worker.drain.timeout, and the pods' grace period.
  decommissionSeconds: 3600
  # A number of claims, or a list of disks, each with a kind (MEMORY, SSD or HDD) if you like:
  #   - { type: claim, size: 500Gi, className: fast }
  #   - { type: hostPath, path: /mnt/nvme0, kind: SSD, size: 500Gi }
  #   - { type: emptyDir, kind: MEMORY, size: 4Gi }
  # A worker's pool takes 128 MiB for each, by default.
  disks: 1
  # Of each claim that says no other.
  storage: { size: 100Gi, className: '' }
  resources:
    requests: { cpu: '1', memory: 1Gi }
  nodeSelector: {}
  tolerations: []
  topologySpreadConstraints:
    - { topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }
  # The node's zone is rss.worker.rack. Before Kubernetes 1.35 that takes a ClusterRole, to read the node.
  zoneAsRack: true
  # It follows shoal_master_workers_wanted, in place of replicas.
  autoscaling:
    enabled: false
    # 0 needs KEDA.
    minReplicas: 3
    maxReplicas: 10
    # How long fewer workers must have been wanted before one goes.
    scaleDownSeconds: 300
    # The labels of this cluster's metric. By default, those that the ServiceMonitor gives it.
    metricLabels: {}
    # With an address, KEDA asks Prometheus. Without, a HorizontalPodAutoscaler asks for an external metric.
    keda:
      prometheusAddress: ''
      # A TriggerAuthentication for Prometheus, and its modes, such as "bearer".
      authentication: ''
      authModes: ''
