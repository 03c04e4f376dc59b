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

{{/* Takes (list RESULT PREFIX MAP), and puts each value of the map in RESULT under its whole key. */}}
{{- define "shoal.flatten" -}}
{{- range $key, $value := last . }}
{{- $whole := printf "%s%s" (index $ 1) $key }}
{{- if kindIs "map" $value }}
{{- include "shoal.flatten" (list (first $) (printf "%s." $whole) $value) }}
{{- else }}
{{- $_ := set (first $) (printf "rss.%s" (trimPrefix "rss." $whole)) $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The user's settings as JSON with whole keys. "--set settings.rss.worker.timeout=60s" gives them nested. */}}
{{- define "shoal.settings" -}}
{{- $flat := dict }}
{{- include "shoal.flatten" (list $flat "" (.Values.settings | default dict)) }}
{{- toJson $flat }}
{{- end }}

{{/* Takes (list $ KEY), and gives in lower case what settings or extraEnv say of that setting. */}}
{{- define "shoal.setting" -}}
{{- $root := first . }}
{{- $value := get (include "shoal.settings" $root | fromJson) (last .) }}
{{- range $values := list $root.Values $root.Values.master $root.Values.worker }}
{{- range $values.extraEnv }}
{{- if eq .name (last $ | upper | replace "." "_") }}{{ $value = .value }}{{ end }}
{{- end }}
{{- end }}
{{- toString $value | trim | lower }}
{{- end }}

{{- define "shoal.scheme" -}}
{{ if or .Values.tls.secretName (include "shoal.setting" (list . "rss.tls.cert.file")) }}https{{ else }}http{{ end }}
{{- end }}

{{/* Whether a worker must ask for its node, since the pod has no zone among its own labels. */}}
{{- define "shoal.readsNode" -}}
{{- if and .Values.worker.zoneAsRack (not (include "shoal.setting" (list . "rss.worker.rack"))) (semverCompare "<1.35-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{- define "shoal.ipFamilies" -}}
{{- range $key, $value := .Values.service }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The rest take (list $ ROLE). */}}
{{- define "shoal.account" -}}
{{ ((first .).Values.serviceAccount).name | default (printf "%s-%s" (include "shoal.name" (first .)) (last .)) | quote }}
{{- end }}

{{/* With a third item, the name of a list of extras: those of every daemon, and then the role's own. */}}
{{- define "shoal.extras" -}}
{{- $values := (first .).Values }}
{{- range concat (get $values (last .) | default list) (get (get $values (index . 1)) (last .) | default list) }}
- {{ toJson . }}
{{- end }}
{{- end }}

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
  prometheus.io/scheme: {{ include "shoal.scheme" $root }}
{{- end }}

{{/* It ends within volumes, for the role to add its own. */}}
{{- define "shoal.pod" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) }}
{{- $peers := dict "labelSelector" (dict "matchLabels" (include "shoal.labels" . | fromYaml)) }}
{{- $apart := merge (dict "topologyKey" "kubernetes.io/hostname") $peers -}}
serviceAccountName: {{ include "shoal.account" . }}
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
    {{- if and (eq (last .) "worker") (include "shoal.hostDisks" $root) }}
    # Two workers on one node would want the same directories.
    requiredDuringSchedulingIgnoredDuringExecution:
      - {{ toJson $apart }}
    {{- else }}
    preferredDuringSchedulingIgnoredDuringExecution:
      - { weight: 100, podAffinityTerm: {{ toJson $apart }} }
    {{- end }}
{{- with $own.topologySpreadConstraints }}
topologySpreadConstraints:
  {{- range . }}
  - {{ toJson (ternary . (merge (dict) . $peers) (hasKey . "labelSelector")) }}
  {{- end }}
{{- end }}
volumes:
  - { name: tmp, emptyDir: {} }
  - { name: conf, emptyDir: {} }
  - { name: settings, configMap: { name: {{ include "shoal.name" $root }} } }
  - { name: secret, secret: { secretName: {{ $root.Values.existingSecret | default (include "shoal.name" $root) | quote }}, defaultMode: 288 } }
  {{- with $root.Values.tls.secretName }}
  - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 288 } }
  {{- end }}
  {{- include "shoal.extras" (append . "extraVolumes") | indent 2 }}
{{- end }}

{{/* What every container of a pod has. It ends within securityContext. */}}
{{- define "shoal.image" -}}
{{- $root := first . -}}
image: {{ printf "%s:%v" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
resources: {{ toJson (get $root.Values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
{{- end }}

{{/* It ends within env, for the role to add its own. */}}
{{- define "shoal.prepare" -}}
name: prepare
command: [node, /run/shoal-chart/prepare.mjs]
{{ include "shoal.image" . }}
  capabilities: { drop: [ALL] }
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - { name: settings, mountPath: /run/shoal-chart, readOnly: true }
  - { name: conf, mountPath: /etc/shoal }
env:
  - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
{{- end }}

{{/* It ends within volumeMounts, for the role to add its own. */}}
{{- define "shoal.container" -}}
{{- $root := first . }}
{{- $role := last . -}}
name: {{ $role }}
args: [{{ $role }}]
{{ include "shoal.image" . }}
  capabilities: { drop: [ALL] }
{{- /* The kubelet has no token, nor the certificate that mutual TLS would ask for. */}}
{{- $closed := or (eq (include "shoal.scheme" $root) "https") (not (has (include "shoal.setting" (list $root "rss.http.health.open")) (list "" "true"))) }}
{{- $alive := ternary "tcpSocket: { port: http }" "httpGet: { path: /healthz, port: http }" $closed }}
startupProbe: { {{ $alive }}, periodSeconds: 2, failureThreshold: 300, terminationGracePeriodSeconds: 30 }
{{- /* A worker that hangs hands nothing over, so it gets only the time for a flush. */}}
livenessProbe: { {{ $alive }}, timeoutSeconds: 10, failureThreshold: 6, terminationGracePeriodSeconds: {{ ternary 270 30 (eq $role "worker") }} }
{{- if $closed }}
readinessProbe: { exec: { command: [shoal, health, {{ $role }}] }, timeoutSeconds: 10 }
{{- else }}
readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 5, timeoutSeconds: 5 }
{{- end }}
{{- with include "shoal.extras" (append . "extraEnvFrom") }}
envFrom:
  {{- indent 2 . }}
{{- end }}
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  - { name: conf, mountPath: /etc/shoal, readOnly: true }
  - { name: secret, mountPath: /run/shoal-secret, readOnly: true }
  {{- if $root.Values.tls.secretName }}
  - { name: tls, mountPath: /run/shoal-tls, readOnly: true }
  {{- end }}
  {{- include "shoal.extras" (append . "extraVolumeMounts") | indent 2 }}
{{- end }}

{{/* Takes a role's storage. */}}
{{- define "shoal.claim" -}}
accessModes: [ReadWriteOnce]
resources: { requests: { storage: {{ .size }} } }
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
