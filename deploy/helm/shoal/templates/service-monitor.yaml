{{- $monitor := .Values.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
{{- $name := include "shoal.name" . }}
{{- if and (eq (include "shoal.setting" (list . "rss.http.metrics.open")) "false") (not $monitor.tokenSecret) }}
{{- fail "rss.http.metrics.open is false, so Prometheus needs serviceMonitor.tokenSecret" }}
{{- end }}
{{- if and (eq (include "shoal.setting" (list . "rss.tls.mutual")) "true") (not $monitor.certificateSecret) }}
{{- fail "rss.tls.mutual is true, so Prometheus needs serviceMonitor.certificateSecret" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{ toJson ($monitor.labels | default dict) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: shoal
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  endpoints:
    - port: http
      scheme: {{ include "shoal.scheme" . }}
      interval: {{ $monitor.interval | default "15s" | quote }}
      # The alerts and the dashboard take one job to be one cluster.
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ printf "%s/%s" .Release.Namespace $name | quote }} }
      {{- with $monitor.tokenSecret }}
      authorization: { credentials: { name: {{ quote . }}, key: token } }
      {{- end }}
      {{- if eq (include "shoal.scheme" .) "https" }}
      tlsConfig:
        serverName: {{ quote .Values.tls.serverName }}
        ca: { secret: { name: {{ .Values.tls.secretName | required "with TLS, the ServiceMonitor takes the authority from tls.secretName" | quote }}, key: ca.crt } }
        {{- with $monitor.certificateSecret }}
        cert: { secret: { name: {{ quote . }}, key: tls.crt } }
        keySecret: { name: {{ quote . }}, key: tls.key }
        {{- end }}
      {{- else if $monitor.certificateSecret }}
      {{- fail "serviceMonitor.certificateSecret needs TLS: set tls.secretName" }}
      {{- end }}
{{- end }}
