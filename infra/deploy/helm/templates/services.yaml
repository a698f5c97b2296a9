{{- range $name, $service := .Values.services }}
{{- $this := dict "root" $ "name" $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
spec:
  {{- if or (not $.Values.autoscaling.enabled) (eq $name "console") }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "oncepost.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "oncepost.selector" $this | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "oncepost.pod" $this | nindent 6 }}
      # A service takes up to 25 s to finish what it has begun, after the pause below.
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "oncepost.selector" $this | nindent 14 }}
      containers:
        - {{ include "oncepost.container" $this | indent 10 | trim }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
          {{- if has $name (list "ingress" "console") }}
          # Load balancers need a moment to stop sending requests to a pod that is leaving.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "oncepost.selector" $this | nindent 4 }}
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "oncepost.selector" $this | nindent 6 }}
{{- end }}
