{{/* These take a dict of `root` (the chart's context) and `name` (a service, or "migrate"). */}}

{{- define "oncepost.name" -}}
{{ .root.Release.Name | trunc 40 | trimSuffix "-" }}-{{ .name }}
{{- end }}

{{- define "oncepost.selector" -}}
app.kubernetes.io/name: oncepost
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "oncepost.metadata" -}}
name: {{ include "oncepost.name" . }}
labels:
  {{- include "oncepost.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "oncepost.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
# Kubernetes would set ONCEPOST_INGRESS_PORT and the like to the addresses of our own Services.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
volumes: {{ append $values.volumes (dict "name" "tmp" "emptyDir" dict) | toJson }}
{{- end }}

{{- define "oncepost.container" -}}
{{- $values := .root.Values -}}
{{- $env := dict
  "KAFKA_BROKERS" (required "Set kafka.brokers." $values.kafka.brokers)
  "KAFKA_TLS" $values.kafka.tls
  "KAFKA_SASL_MECHANISM" $values.kafka.saslMechanism
  "ONCEPOST_TOPIC_PREFIX" $values.kafka.topicPrefix -}}
{{- if ne .name "migrate" }}{{ $_ := set $env (printf "ONCEPOST_%s_PORT" (upper .name)) 8080 }}{{ end -}}
name: {{ .name }}
image: {{ required "Set image to your project's image." $values.image | quote }}
args: [{{ .name }}]
envFrom:
  - secretRef: { name: {{ required "Set existingSecret to a Secret with DATABASE_URL." $values.existingSecret | quote }} }
  {{- with dig .name "existingSecret" "" $values.services }}
  - secretRef: { name: {{ quote . }} }
  {{- end }}
env:
  {{- range $name, $value := merge $env $values.env }}
  - { name: {{ quote $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }} }
  {{- end }}
resources: {{ dig .name "resources" $values.resources $values.services | toJson }}
volumeMounts: {{ append $values.volumeMounts (dict "name" "tmp" "mountPath" "/tmp") | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
