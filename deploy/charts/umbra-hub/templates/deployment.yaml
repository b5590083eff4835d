{{- $isSqlite := eq .Values.store.type "sqlite" }}
{{- if and $isSqlite (gt (int .Values.replicas) 1) }}
{{- fail "SQLite serves one replica: set store.type to postgres or crd" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $isSqlite }}
    # A second hub on the same file is refused, so the old pod must go first.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "umbra-hub.selector" . | nindent 6 }}
  template:
    {{- include "umbra-hub.pod" . | nindent 4 }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "umbra-hub.selector" . | nindent 6 }}
{{- end }}
