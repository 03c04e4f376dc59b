{{/* Takes a Kubernetes quantity, in which "G" is 1000 cubed and "Gi" 1024 cubed. The schema has checked its form. */}}
{{- define "shoal.bytes" -}}
{{- $unit := regexFind "[A-Za-z]+$" . }}
{{- $bytes := trimSuffix $unit . | float64 }}
{{- range until (get (dict "M" 2 "G" 3 "T" 4) (substr 0 1 $unit)) }}
{{- $bytes = mulf $bytes (ternary 1024 1000 (hasSuffix "i" $unit)) }}
{{- end }}
{{- int64 $bytes }}
{{- end }}

{{/* A worker's disks as JSON, each with its volume's name, its mount path, and its entry of rss.worker.base.dirs. */}}
{{- define "shoal.disks" -}}
{{- $given := .Values.worker.disks }}
{{- if not (kindIs "slice" $given) }}
{{- $given = list }}
{{- range until (int .Values.worker.disks) }}
{{- $given = append $given (dict "type" "claim") }}
{{- end }}
{{- end }}
{{- $disks := list }}
{{- range $index, $one := $given }}
{{- $name := printf "disk%d" (add1 $index) }}
{{- $disk := merge (dict "name" $name "mount" (printf "/mnt/%s" $name)) $one }}
{{- $parts := list $disk.mount }}
{{- with $disk.kind }}
{{- $parts = append $parts (printf "disktype=%s" .) }}
{{- end }}
{{- if eq $disk.type "claim" }}
{{- $disk = merge $disk $.Values.worker.storage }}
{{- else if $disk.size }}
{{- /* The kubelet evicts a pod that passes its sizeLimit, and counts the folders and part blocks that a capacity does not. */}}
{{- $percent := ternary 90 100 (eq $disk.type "emptyDir") }}
{{- $parts = append $parts (printf "capacity=%db" (div (mul (include "shoal.bytes" $disk.size) $percent) 100)) }}
{{- end }}
{{- $disks = append $disks (set $disk "directory" (join ":" $parts)) }}
{{- end }}
{{- toJson $disks }}
{{- end }}

{{/* The names of the hostPath volumes, with spaces between them. */}}
{{- define "shoal.hostDisks" -}}
{{- $names := list }}
{{- range include "shoal.disks" . | fromJsonArray }}
{{- if eq .type "hostPath" }}{{ $names = append $names .name }}{{ end }}
{{- end }}
{{- join " " $names }}
{{- end }}
