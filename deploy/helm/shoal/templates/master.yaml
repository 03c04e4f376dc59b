{{- $name := include "shoal.name" . }}
{{- $role := list . "master" }}
{{- /* Another number of masters would begin with an empty state, or with none that has a quorum. */}}
{{- with dig "data" "rss.yaml" "" (lookup "v1" "ConfigMap" .Release.Namespace $name) }}
{{- $installed := get (fromYaml .) "rss.ha.nodes.shoal" | default (list "single") | len }}
{{- if ne $installed (int $.Values.master.replicas) }}
{{- fail (printf "master.replicas was %d at the install, and cannot be changed" $installed) }}
{{- end }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-master
spec:
  serviceName: {{ $name }}-master
  replicas: {{ .Values.master.replicas }}
  # A master is not ready until it has a quorum, so none may wait for another to be.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "shoal.labels" $role | nindent 6 }}
  template:
    metadata:
      {{- include "shoal.podMetadata" $role | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "shoal.pod" $role | nindent 6 }}
      initContainers:
        - {{ include "shoal.prepare" $role | indent 10 | trim }}
            - { name: POD_IPS, valueFrom: { fieldRef: { fieldPath: status.podIPs } } }
      containers:
        - {{ include "shoal.container" $role | indent 10 | trim }}
            - { name: state, mountPath: /var/lib/shoal }
          env:
            {{- if gt (int .Values.master.replicas) 1 }}
            - { name: RSS_HA_NODE_ID, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            {{- end }}
            {{- include "shoal.extras" (append $role "extraEnv") | indent 12 }}
          ports:
            - { name: grpc, containerPort: 9097 }
            - { name: http, containerPort: 9098 }
            - { name: raft, containerPort: 9872 }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        {{- include "shoal.claim" .Values.master.storage | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-master
spec:
  clusterIP: None
  {{- include "shoal.ipFamilies" . | indent 2 }}
  # The masters find each other by these names, before any is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "shoal.labels" $role | nindent 4 }}
  ports:
    - { name: grpc, port: 9097 }
    - { name: raft, port: 9872 }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-console
  labels:
    {{- include "shoal.labels" $role | nindent 4 }}
spec:
  {{- include "shoal.ipFamilies" . | indent 2 }}
  selector:
    {{- include "shoal.labels" $role | nindent 4 }}
  ports:
    - { name: http, port: 9098 }
