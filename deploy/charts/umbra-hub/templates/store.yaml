{{- $store := .Values.store }}
{{- if and (eq $store.type "sqlite") (not $store.sqlite.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $store.sqlite.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $store.sqlite.size | quote }}
{{- else if and (eq $store.type "postgres") (not $store.postgres.existingSecret) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "umbra-hub.name" $ }}-postgres
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
data:
  url: {{ required "set store.postgres.url or store.postgres.existingSecret" $store.postgres.url | b64enc | quote }}
{{- end }}
