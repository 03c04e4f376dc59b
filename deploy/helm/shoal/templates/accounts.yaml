{{- $name := printf "%s-worker" (include "shoal.name" .) }}
{{- $account := .Values.serviceAccount | default dict }}
{{- $worker := printf "{ kind: ServiceAccount, name: %s, namespace: %q }" (include "shoal.account" (list . "worker")) .Release.Namespace }}
{{- if not $account.name }}
{{- range $role := list "master" "worker" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "shoal.account" (list $ $role) }}
  {{- with $account.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
{{- else if $account.annotations }}
{{- fail "serviceAccount.annotations are for the chart's own accounts: leave out serviceAccount.name, or annotate that account" }}
{{- end }}
{{- /* Other pods may have secrets in their specs, so the workers' are named. The spare names are for "kubectl scale". */}}
{{- $pods := list }}
{{- range until (int (max 100 .Values.worker.replicas (.Values.worker.autoscaling).maxReplicas)) }}
{{- $pods = append $pods (printf "%s-%d" $name .) }}
{{- end }}
---
# What a worker's preStop hook reads to tell why it is stopped.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
rules:
  - { apiGroups: [apps], resources: [statefulsets], resourceNames: [{{ $name }}], verbs: [get] }
  - { apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote .Release.Namespace }}], verbs: [get] }
  - { apiGroups: [""], resources: [pods], resourceNames: {{ toJson $pods }}, verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - {{ $worker }}
{{- if include "shoal.readsNode" . }}
{{- $wide := printf "%s.%s" $name .Release.Namespace }}
---
# A worker reads its node's zone as it starts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $wide }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $wide }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $wide }} }
subjects:
  - {{ $worker }}
{{- end }}
