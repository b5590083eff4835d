apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "umbra-agent.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "umbra-agent.name" $ }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
rules:
  {{- if .Values.namespaces }}
  # kube-system's UID is the cluster's ID.
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: {{ concat (list "kube-system" "umbra-system") .Values.namespaces | uniq | toJson }}
    verbs: [get]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [persistentvolumes]
    verbs: [get, list, watch]
  {{- range $resource, $names := .Values.impersonate }}
  {{- if $.Values.impersonate.users }}
  - apiGroups: ['']
    resources: [{{ $resource }}]
    resourceNames:
      {{- range concat $names (ternary (list "system:authenticated") list (eq $resource "groups")) | uniq }}
      - {{ printf "umbra:%s" . | quote }}
      {{- end }}
    verbs: [impersonate]
  {{- end }}
  {{- end }}
  {{- else }}
  # It applies whatever the hub sends, RBAC included, and the hub decides who may send what.
  - apiGroups: ['*']
    resources: ['*']
    verbs: ['*']
  - nonResourceURLs: ['*']
    verbs: ['*']
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "umbra-agent.name" $ }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "umbra-agent.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "umbra-agent.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- if .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "umbra-agent.name" $ }}-identity
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
rules:
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [umbra-agent]
    verbs: [get, update]
  # A create cannot be limited by name.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create]
  # The Lease shows which agent acts for the cluster.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [umbra-agent]
    verbs: [get, update, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "umbra-agent.name" $ }}-identity
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "umbra-agent.name" . }}-identity
subjects:
  - kind: ServiceAccount
    name: {{ include "umbra-agent.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "umbra-agent.name" $ }}
  namespace: {{ quote . }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: {{ include "umbra-agent.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
