{{- $name := include "shoal.name" . }}
{{- $role := list . "worker" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-worker
spec:
  serviceName: {{ $name }}-worker
  replicas: {{ .Values.worker.replicas }}
  podManagementPolicy: Parallel
  # Time for a restarted worker's copies to be topped up before the next one stops.
  minReadySeconds: 15
  selector:
    matchLabels:
      {{- include "shoal.labels" $role | nindent 6 }}
  template:
    metadata:
      {{- include "shoal.podMetadata" $role | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}-worker
      # The rest is for its last flush.
      terminationGracePeriodSeconds: {{ add .Values.worker.decommissionSeconds 270 }}
      {{- include "shoal.pod" $role | nindent 6 }}
      containers:
        - {{ include "shoal.container" $role | indent 10 | trim }}
            {{- range $index := until (int .Values.worker.disks) }}
            - { name: disk{{ add1 $index }}, mountPath: /mnt/disk{{ add1 $index }} }
            {{- end }}
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: RSS_BIND_HOST, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          ports:
            - { name: push, containerPort: 9400 }
            - { name: fetch, containerPort: 9500 }
            - { name: http, containerPort: 9096 }
          lifecycle:
            preStop: { exec: { command: [node, /etc/shoal/pre-stop.mjs, {{ int .Values.worker.decommissionSeconds | quote }}] } }
  volumeClaimTemplates:
    {{- range $index := until (int .Values.worker.disks) }}
    - metadata: { name: disk{{ add1 $index }} }
      spec:
        {{- include "shoal.claim" $.Values.worker.storage | nindent 8 }}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-worker
spec:
  clusterIP: None
  selector:
    {{- include "shoal.labels" $role | nindent 4 }}
  ports:
    - { name: http, port: 9096 }
