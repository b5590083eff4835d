{{- define "umbra-hub.host" -}}
{{ include "umbra-hub.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "umbra-hub.url" -}}
{{ .Values.publicUrl | default (printf "https://%s:%v" (include "umbra-hub.host" .) .Values.service.port) }}
{{- end }}

{{- define "umbra-hub.keySecret" -}}
{{ .Values.encryptionKey.existingSecret | default (printf "%s-key" (include "umbra-hub.name" .)) }}
{{- end }}

{{- define "umbra-hub.pod" -}}
{{- $name := include "umbra-hub.name" . }}
{{- $store := .Values.store }}
{{- $settings := dict
  "data-dir" "/data"
  "listen" ":8443"
  "public-url" (include "umbra-hub.url" .)
  "tls-san" (prepend .Values.tls.extraNames (include "umbra-hub.host" .) | join ",")
  "encryption-key-file" "/etc/umbra/key/key"
  "audit-log" "-"
  "log-level" .Values.logLevel }}
{{- $secrets := dict "key" (include "umbra-hub.keySecret" .) }}
{{- if eq $store.type "crd" }}
{{- $_ := set $settings "store" (printf "crd:?namespace=%s" .Release.Namespace) }}
{{- end }}
{{- with .Values.chartRepositories }}
{{- $_ := set $settings "chart-repositories" (join "," .) }}
{{- end }}
{{- if (.Values.console).enabled }}
{{- $_ := set $settings "console-listen" ":8444" }}
{{- end }}
{{- with .Values.tls.existingSecret }}
{{- $_ := set $secrets "tls" . }}
{{- $_ := merge $settings (dict "tls-cert-file" "/etc/umbra/tls/tls.crt" "tls-key-file" "/etc/umbra/tls/tls.key" "tls-ca-file" "/etc/umbra/tls/ca.crt") }}
{{- end }}
{{- if .Values.oidc.issuerUrl }}
{{- $_ := required "oidc.issuerUrl needs oidc.clientId" .Values.oidc.clientId }}
{{- range $key, $value := omit .Values.oidc "caSecret" "existingClientSecret" "scopes" }}
{{- $_ := set $settings (printf "oidc-%s" (kebabcase $key)) $value }}
{{- end }}
{{- if (.Values.console).enabled }}
{{- $_ := set $settings "oidc-scopes" (join "," (prepend (.Values.oidc.scopes | default list) "openid")) }}
{{- end }}
{{- with .Values.oidc.caSecret }}
{{- $_ := set $secrets "oidc" . }}
{{- $_ := set $settings "oidc-ca-file" "/etc/umbra/oidc/ca.crt" }}
{{- end }}
{{- end -}}
metadata:
  labels:
    {{- merge (include "umbra-hub.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/store" (toJson $store.postgres | sha256sum)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ $name }}
  automountServiceAccountToken: {{ eq $store.type "crd" }}
  enableServiceLinks: false
  securityContext: {{ include "umbra-hub.podSecurityContext" . }}
  containers:
    - name: hub
      image: {{ include "umbra-hub.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [umbra-hub]
      args: {{ toJson .Values.extraArgs }}
      env:
        {{- include "umbra-hub.settings" $settings | trim | nindent 8 }}
        - { name: TMPDIR, value: /var/tmp/umbra }
        - name: POD_IP
          valueFrom: { fieldRef: { fieldPath: status.podIP } }
        - name: UMBRA_PEER_URL
          value: https://$(POD_IP):8443
        {{- if eq $store.type "postgres" }}
        - name: UMBRA_STORE
          valueFrom:
            secretKeyRef:
              name: {{ $store.postgres.existingSecret | default (printf "%s-postgres" $name) | quote }}
              key: url
        {{- end }}
        {{- with .Values.oidc.existingClientSecret }}
        - name: UMBRA_OIDC_CLIENT_SECRET
          valueFrom:
            secretKeyRef: { name: {{ quote . }}, key: secret }
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - { name: https, containerPort: 8443 }
        {{- if (.Values.console).enabled }}
        - { name: console, containerPort: 8444 }
        {{- end }}
      # A large store takes a while to load.
      startupProbe:
        httpGet: { path: /livez, port: https, scheme: HTTPS }
        periodSeconds: 1
        failureThreshold: 600
      readinessProbe:
        {{- if eq $store.type "sqlite" }}
        # With a full disk the only pod still serves reads and the proxy.
        httpGet: { path: '/readyz?exclude=store', port: https, scheme: HTTPS }
        {{- else }}
        httpGet: { path: /readyz, port: https, scheme: HTTPS }
        {{- end }}
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: { path: /livez, port: https, scheme: HTTPS }
        timeoutSeconds: 10
        failureThreshold: 6
      {{- if ne $store.type "sqlite" }}
      # Connections keep arriving until every proxy has learnt that this pod is going.
      lifecycle:
        preStop:
          exec: { command: [sleep, '5'] }
      {{- end }}
      resources: {{ toJson .Values.resources }}
      securityContext: {{ toJson .Values.securityContext }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - { name: data, mountPath: /data }
        - { name: renders, mountPath: /var/tmp/umbra }
        {{- range $volume, $_ := $secrets }}
        - { name: {{ $volume }}, mountPath: /etc/umbra/{{ $volume }}, readOnly: true }
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: data
      {{- if eq $store.type "sqlite" }}
      persistentVolumeClaim:
        claimName: {{ $store.sqlite.existingClaim | default $name | quote }}
      {{- else }}
      emptyDir: {}
      {{- end }}
    - { name: renders, emptyDir: {} }
    {{- range $volume, $secret := $secrets }}
    - name: {{ $volume }}
      secret: { secretName: {{ quote $secret }} }
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "umbra-hub.selector" . | nindent 10 }}
  {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}
