{{- define "shoal.scaling" -}}
# A worker that goes must move its data, so they go late and one at a time.
scaleDown:
  stabilizationWindowSeconds: {{ int .scaleDownSeconds }}
  policies: [{ type: Pods, value: 1, periodSeconds: 60 }]
{{- end }}

{{- $scaling := .Values.worker.autoscaling | default dict }}
{{- if $scaling.enabled }}
{{- $name := include "shoal.name" . }}
{{- $keda := $scaling.keda }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail "worker.autoscaling.minReplicas is above maxReplicas" }}
{{- end }}
{{- if not (or $scaling.metricLabels (.Values.serviceMonitor).enabled) }}
{{- fail "the autoscaler must find the masters' metric: set serviceMonitor.enabled, or worker.autoscaling.metricLabels" }}
{{- end }}
{{- $labels := $scaling.metricLabels | default (dict "namespace" .Release.Namespace "service" (printf "%s-console" $name)) }}
{{- if $keda.prometheusAddress }}
{{- $matchers := list }}
{{- range $label, $value := $labels }}
{{- $matchers = append $matchers (printf "%s=%q" $label $value) }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: {{ $name }}-worker }
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  pollingInterval: 5
  cooldownPeriod: {{ int $scaling.scaleDownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        {{- include "shoal.scaling" $scaling | nindent 8 }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $keda.prometheusAddress }}
        query: {{ printf "max(shoal_master_workers_wanted{%s})" (join "," $matchers) | quote }}
        threshold: "1"
        # While no master leads there is no value, which must not count as 0.
        ignoreNullValues: "false"
      {{- with $keda.authentication }}
        authModes: {{ $keda.authModes | required "worker.autoscaling.keda.authentication needs authModes" | quote }}
      authenticationRef: { name: {{ quote . }} }
      {{- end }}
{{- else }}
{{- if eq (int $scaling.minReplicas) 0 }}
{{- fail "only KEDA scales to zero: set worker.autoscaling.keda.prometheusAddress, or raise minReplicas" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: {{ $name }}-worker }
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  behavior:
    {{- include "shoal.scaling" $scaling | nindent 4 }}
  metrics:
    - type: External
      external:
        metric: { name: shoal_master_workers_wanted, selector: { matchLabels: {{ toJson $labels }} } }
        target: { type: AverageValue, averageValue: "1" }
{{- end }}
{{- end }}
