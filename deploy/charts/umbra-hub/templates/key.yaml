{{- if not .Values.encryptionKey.existingSecret }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace (include "umbra-hub.keySecret" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "umbra-hub.name" $ }}-key
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
# No store or backup can be read without this key. A render that cannot see it must fail, and not replace it.
immutable: true
data:
  key: {{ dig "data" "key" (randBytes 32 | b64enc) $earlier | quote }}
{{- end }}
