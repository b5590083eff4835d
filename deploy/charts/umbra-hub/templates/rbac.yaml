apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
{{- if eq .Values.store.type "crd" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
rules:
  - apiGroups: [store.umbra.dev]
    resources: [storerecords]
    verbs: [get, list, watch, create, update, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "umbra-hub.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "umbra-hub.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- if .Values.store.crd.install }}
---
# The hub makes the definition itself. Were it part of the release, uninstalling would delete every record with it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "umbra-hub.name" $ }}:{{ .Release.Namespace }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "umbra-hub.name" $ }}:{{ .Release.Namespace }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "umbra-hub.name" . }}:{{ .Release.Namespace }}
subjects:
  - kind: ServiceAccount
    name: {{ include "umbra-hub.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
