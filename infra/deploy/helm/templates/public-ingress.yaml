{{- if .Values.publicIngress.host }}
{{- $this := dict "root" . "name" "ingress" }}
{{- with .Values.publicIngress }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range list "/hooks" "/unsubscribe" }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: { name: {{ include "oncepost.name" $this }}, port: { name: http } }
          {{- end }}
{{- end }}
{{- end }}
