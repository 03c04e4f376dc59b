{{- $name := include "shoal.name" . }}
{{- $role := list . "worker" }}
{{- $disks := include "shoal.disks" . | fromJsonArray }}
{{- $claims := list }}
{{- range $disks }}
{{- if eq .type "claim" }}{{ $claims = append $claims . }}{{ end }}
{{- end }}
{{- if include "shoal.setting" (list . "rss.worker.drain.timeout") }}
{{- fail "set worker.decommissionSeconds in place of rss.worker.drain.timeout, so that the grace period follows it" }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-worker
spec:
  serviceName: {{ $name }}-worker
  {{- if (.Values.worker.autoscaling).enabled }}
  {{- /* An upgrade keeps the autoscaler's number. If it dropped the field, Kubernetes would go back to one worker. */}}
  {{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-worker" $name) }}
  replicas: {{ .spec.replicas }}
  {{- end }}
  {{- else }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  podManagementPolicy: Parallel
  # Time for a restarted worker's copies to be topped up before the next one stops.
  minReadySeconds: 15
  selector:
    matchLabels:
      {{- include "shoal.labels" $role | nindent 6 }}
  template:
    metadata:
      {{- include "shoal.podMetadata" $role | nindent 6 }}
        # An eviction moves its data, so its emptyDirs need not keep a node from being removed.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      # Its hook asks the API server, whatever an existing account says.
      automountServiceAccountToken: true
      # The rest is for the hook, and for its last flush.
      terminationGracePeriodSeconds: {{ add .Values.worker.decommissionSeconds 270 }}
      {{- include "shoal.pod" $role | nindent 6 }}
        {{- range $disks }}
        {{- if eq .type "hostPath" }}
        - name: {{ .name }}
          hostPath: { path: {{ printf "%s/%s.%s" .path $name $.Release.Namespace | clean | quote }}, type: DirectoryOrCreate }
        {{- else if eq .type "emptyDir" }}
        - name: {{ .name }}
          emptyDir: { sizeLimit: {{ quote .size }}{{ if eq (toString .kind) "MEMORY" }}, medium: Memory{{ end }} }
        {{- end }}
        {{- end }}
      initContainers:
        - {{ include "shoal.prepare" $role | indent 10 | trim }}
            {{- if .Values.worker.zoneAsRack }}
            - { name: POD_ZONE, valueFrom: { fieldRef: { fieldPath: "metadata.labels['topology.kubernetes.io/zone']" } } }
            {{- end }}
          {{- if include "shoal.readsNode" . }}
          args: [--read-node]
          {{- end }}
        {{- with include "shoal.hostDisks" . }}
        # The kubelet makes these directories for root, and fsGroup does not apply to them.
        - name: own-disks
          command: [chown, "1000:1000"{{ range splitList " " . }}, /mnt/{{ . }}{{ end }}]
          {{- include "shoal.image" $role | nindent 10 }}
            capabilities: { drop: [ALL], add: [CHOWN] }
            runAsNonRoot: false
            runAsUser: 0
          volumeMounts:
            {{- range splitList " " . }}
            - { name: {{ . }}, mountPath: /mnt/{{ . }} }
            {{- end }}
        {{- end }}
      containers:
        - {{ include "shoal.container" $role | indent 10 | trim }}
            - { name: settings, mountPath: /run/shoal-chart, readOnly: true }
            {{- range $disks }}
            - { name: {{ .name }}, mountPath: {{ .mount }} }
            {{- end }}
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            # Others dial this address, and so still reach a worker that is handing over and is not ready.
            - { name: RSS_BIND_HOST, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: RSS_WORKER_DRAIN_TIMEOUT, value: {{ int .Values.worker.decommissionSeconds }}s }
            {{- include "shoal.extras" (append $role "extraEnv") | indent 12 }}
          ports:
            - { name: push, containerPort: 9400 }
            - { name: fetch, containerPort: 9500 }
            - { name: http, containerPort: 9096 }
          lifecycle:
            preStop: { exec: { command: [node, /run/shoal-chart/pre-stop.mjs{{ if lt (len $claims) (len $disks) }}, --disks-stay-behind{{ end }}] } }
  {{- with $claims }}
  volumeClaimTemplates:
    {{- range . }}
    - metadata: { name: {{ .name }} }
      spec:
        {{- include "shoal.claim" . | nindent 8 }}
    {{- end }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-worker
  labels:
    {{- include "shoal.labels" $role | nindent 4 }}
spec:
  clusterIP: None
  {{- include "shoal.ipFamilies" . | indent 2 }}
  selector:
    {{- include "shoal.labels" $role | nindent 4 }}
  ports:
    - { name: http, port: 9096 }
