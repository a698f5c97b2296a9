{{- $this := dict "root" . "name" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "oncepost.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "oncepost.selector" $this | nindent 8 }}
    spec:
      {{- include "oncepost.pod" $this | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "oncepost.container" $this | indent 10 | trim }}
