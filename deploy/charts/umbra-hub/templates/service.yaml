apiVersion: v1
kind: Service
metadata:
  name: {{ include "umbra-hub.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-hub.labels" $ | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "umbra-hub.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- if (.Values.console).enabled }}
    - name: console
      port: {{ .Values.console.port | default 8444 }}
      targetPort: console
      {{- with .Values.console.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
