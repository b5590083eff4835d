{{- if ne .Release.Namespace "umbra-system" }}
{{- fail "the agent keeps its identity in umbra-system: install with --namespace umbra-system --create-namespace" }}
{{- end }}
{{- if eq (empty .Values.hub.caHash) (empty .Values.hub.caSecret) }}
{{- fail "set one of hub.caHash and hub.caSecret; `kubectl umbra token create --join` prints the hash" }}
{{- end }}
{{- $name := include "umbra-agent.name" . }}
{{- $settings := dict
  "hub" (required "set hub.url to the hub's URL" .Values.hub.url)
  "name" (required "set name to this cluster's name on the hub" .Values.name)
  "ca-hash" .Values.hub.caHash
  "ca-file" (and .Values.hub.caSecret "/etc/umbra/ca.crt")
  "namespaces" (join "," .Values.namespaces)
  "hub-rbac" .Values.hubRbac
  "listen" (printf ":%v" .Values.port)
  "log-level" .Values.logLevel }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "umbra-agent.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "umbra-agent.labels" $ | nindent 4 }}
spec:
  replicas: 1
  # A second agent only waits for the first one's Lease, and is not ready meanwhile, so a rolling update would not end.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "umbra-agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "umbra-agent.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/token" (sha256sum .Values.token)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      securityContext: {{ include "umbra-agent.podSecurityContext" . }}
      containers:
        - name: agent
          image: {{ include "umbra-agent.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [umbra-agent]
          args: {{ toJson .Values.extraArgs }}
          env:
            {{- include "umbra-agent.settings" $settings | trim | nindent 12 }}
            # Optional, so that the Secret can be deleted once the agent has joined.
            - name: UMBRA_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.existingSecret | default (printf "%s-token" $name) | quote }}
                  key: token
                  optional: true
            {{- range $variable, $value := dict "HTTPS_PROXY" .Values.httpsProxy "NO_PROXY" .Values.noProxy }}
            {{- if $value }}
            - name: {{ $variable }}
              value: {{ $value | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: {{ .Values.port }} }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $mounts := .Values.extraVolumeMounts }}
          {{- $volumes := .Values.extraVolumes }}
          {{- with .Values.hub.caSecret }}
          {{- $mounts = append $mounts (dict "name" "ca" "mountPath" "/etc/umbra" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "ca" "secret" (dict "secretName" .)) }}
          {{- end }}
          volumeMounts: {{ toJson $mounts }}
      volumes: {{ toJson $volumes }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
