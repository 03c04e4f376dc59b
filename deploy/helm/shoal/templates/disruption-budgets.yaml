{{- range $role := list "master" "worker" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "shoal.name" $ }}-{{ $role }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "shoal.labels" (list $ $role) | nindent 6 }}
{{- end }}
