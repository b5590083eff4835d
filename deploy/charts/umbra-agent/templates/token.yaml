{{- if and .Values.token (not .Values.existingSecret) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "umbra-agent.name" $ }}-token
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
data:
  token: {{ .Values.token | b64enc | quote }}
{{- end }}
