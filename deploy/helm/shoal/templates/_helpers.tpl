{{/* Short enough that a pod's name and its revision still fit in a label. */}}
{{- define "shoal.name" -}}
{{ ternary .Release.Name (printf "%s-shoal" .Release.Name) (contains "shoal" .Release.Name) | trunc 44 | trimSuffix "-" }}
{{- end }}

{{/* Each master's host name, with commas between them. */}}
{{- define "shoal.masters" -}}
{{- $service := printf "%s-master" (include "shoal.name" .) }}
{{- range $index := until (int .Values.master.replicas) }}
{{- if $index }},{{ end }}{{ $service }}-{{ $index }}.{{ $service }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}
{{- end }}
{{- end }}

{{/* The rest take (list $ ROLE). */}}
{{- define "shoal.labels" -}}
app.kubernetes.io/name: shoal
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "shoal.podMetadata" -}}
{{- $root := first . -}}
labels:
  {{- include "shoal.labels" . | nindent 2 }}
annotations:
  # A change of settings restarts the pods in turn.
  checksum/settings: {{ include (print $root.Template.BasePath "/settings.yaml") $root | sha256sum }}
  prometheus.io/scrape: "true"
  prometheus.io/port: {{ ternary "9098" "9096" (eq (last .) "master") | quote }}
  prometheus.io/scheme: {{ ternary "http" "https" (empty $root.Values.tls.secretName) }}
{{- end }}

{{- define "shoal.pod" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "shoal.labels" . | nindent 14 }}
volumes:
  - { name: tmp, emptyDir: {} }
  - { name: settings, configMap: { name: {{ include "shoal.name" $root }} } }
  - { name: secret, secret: { secretName: {{ $root.Values.existingSecret | default (include "shoal.name" $root) | quote }}, defaultMode: 288 } }
  {{- with $root.Values.tls.secretName }}
  - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 288 } }
  {{- end }}
{{- end }}

{{/* It ends within volumeMounts, for the role to add its own. */}}
{{- define "shoal.container" -}}
{{- $root := first . }}
{{- $role := last . -}}
name: {{ $role }}
image: {{ printf "%s:%v" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
args: [{{ $role }}]
resources: {{ toJson (get $root.Values $role).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- if $root.Values.tls.secretName }}
{{- /* The kubelet has no certificate, which mutual TLS would ask for. */}}
startupProbe: { tcpSocket: { port: http }, periodSeconds: 2, failureThreshold: 300 }
livenessProbe: { tcpSocket: { port: http }, timeoutSeconds: 10, failureThreshold: 6 }
readinessProbe: { exec: { command: [shoal, health, {{ $role }}] }, timeoutSeconds: 10 }
{{- else }}
startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 300 }
livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10, failureThreshold: 6 }
readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 5, timeoutSeconds: 5 }
{{- end }}
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  - { name: settings, mountPath: /etc/shoal, readOnly: true }
  - { name: secret, mountPath: /run/shoal-secret, readOnly: true }
  {{- if $root.Values.tls.secretName }}
  - { name: tls, mountPath: /run/shoal-tls, readOnly: true }
  {{- end }}
{{- end }}

{{/* Takes a role's storage. */}}
{{- define "shoal.claim" -}}
accessModes: [ReadWriteOnce]
resources: { requests: { storage: {{ .size }} } }
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
