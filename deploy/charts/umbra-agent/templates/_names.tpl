{{- define "umbra-agent.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{- define "umbra-agent.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "umbra-agent.labels" -}}
{{ include "umbra-agent.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "umbra-agent.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* Kubernetes expands $(NAME) in a variable's value, unless the dollar is doubled. */}}
{{- define "umbra-agent.settings" -}}
{{- range $flag, $value := . }}
{{- if $value }}
- name: UMBRA_{{ $flag | replace "-" "_" | upper }}
  value: {{ toString $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- /* OpenShift gives each namespace its own range of IDs, and rejects a pod that asks for the image's. */}}
{{- define "umbra-agent.podSecurityContext" -}}
{{- $context := deepCopy (.Values.podSecurityContext | default dict) }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- range list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if eq (int (get $context .)) 65532 }}
{{- $_ := unset $context . }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $context }}
{{- end }}
