{{- $name := include "shoal.name" . }}
{{- $masters := include "shoal.masters" . }}
{{- $own := dict "rss.master.address" $masters "rss.auth.secret.file" "/run/shoal-secret/secret" "rss.pushserver.port" 9400 "rss.fetchserver.port" 9500 }}
{{- $disks := list }}
{{- range include "shoal.disks" . | fromJsonArray }}
{{- $disks = append $disks .directory }}
{{- end }}
{{- $_ := set $own "rss.worker.base.dirs" $disks }}
{{- if gt (int .Values.master.replicas) 1 }}
{{- $nodes := list }}
{{- range $index, $host := splitList "," $masters }}
{{- $nodes = append $nodes (printf "%s-master-%d" $name $index) }}
{{- $_ := set $own (printf "rss.ha.address.shoal.%s" (last $nodes)) $host }}
{{- end }}
{{- $own = merge $own (dict "rss.ha.enable" true "rss.ha.service.id" "shoal" "rss.ha.nodes.shoal" $nodes) }}
{{- end }}
{{- if .Values.tls.secretName }}
{{- $own = merge $own (dict "rss.tls.cert.file" "/run/shoal-tls/tls.crt" "rss.tls.key.file" "/run/shoal-tls/tls.key" "rss.tls.ca.file" "/run/shoal-tls/ca.crt" "rss.tls.serverName" .Values.tls.serverName) }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  rss.yaml: |
    {{- toYaml (mergeOverwrite $own (include "shoal.settings" . | fromJson)) | nindent 4 }}
  {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
