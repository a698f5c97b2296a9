{{- if .Values.autoscaling.enabled }}
{{- $kafka := .Values.kafka }}
{{- $authentication := .Values.autoscaling.triggerAuthentication }}
{{- if and $kafka.saslMechanism (not $authentication) }}
{{- $this := dict "root" . "name" "kafka" }}
{{- $authentication = include "oncepost.name" $this }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
spec:
  secretTargetRef:
    - { parameter: username, name: {{ quote .Values.existingSecret }}, key: KAFKA_SASL_USERNAME }
    - { parameter: password, name: {{ quote .Values.existingSecret }}, key: KAFKA_SASL_PASSWORD }
{{- end }}

{{- $mechanisms := dict "" "none" "plain" "plaintext" "scram-sha-256" "scram_sha256" "scram-sha-512" "scram_sha512" }}
{{- $this := dict "root" . "name" "processor" }}
{{- $service := .Values.services.processor }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "oncepost.name" $this }} }
  # Never none: parked events and jobs fall due without any lag to show for it.
  minReplicaCount: {{ max 1 $service.replicas }}
  maxReplicaCount: {{ $service.maxReplicas }}
  triggers:
    {{- range $topic := list "events" "feedback" }}
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $kafka.brokers }}
        consumerGroup: {{ printf "%s.processor.%s" $kafka.topicPrefix $topic | quote }}
        topic: {{ printf "%s.%s" $kafka.topicPrefix $topic | quote }}
        lagThreshold: {{ int $.Values.autoscaling.lagPerReplica | quote }}
        offsetResetPolicy: earliest
        tls: {{ ternary "enable" "disable" $kafka.tls }}
        sasl: {{ get $mechanisms $kafka.saslMechanism | required "kafka.saslMechanism must be plain, scram-sha-256 or scram-sha-512." }}
      {{- with $authentication }}
      authenticationRef: { name: {{ quote . }} }
      {{- end }}
    {{- end }}

{{- /* The dispatcher's messages only wake it, so it never lags: its backlog is in Postgres. */}}
{{- range $name := list "ingress" "dispatcher" }}
{{- $this := dict "root" $ "name" $name }}
{{- $service := get $.Values.services $name }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "oncepost.name" $this }} }
  minReplicas: {{ max 1 $service.replicas }}
  maxReplicas: {{ $service.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $.Values.autoscaling.cpuPercent }} }
{{- end }}
{{- end }}
