# Required: your image, with the project in /app. See docs/deploying.md.
image: ""
imagePullSecrets: []

# Required: a Secret that exists before the install. Each key becomes a variable: DATABASE_URL, your config's
# secrets and, if you use them, REDIS_URL, KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD.
existingSecret: ""

kafka:
  # Required, such as kafka-1:9092,kafka-2:9092.
  brokers: ""
  topicPrefix: oncepost
  tls: false
  # plain, scram-sha-256 or scram-sha-512.
  saslMechanism: ""

# More variables, by name.
env: {}

# For files such as a private certificate authority.
volumes: []
volumeMounts: []

# With autoscaling on, `replicas` is the least and `maxReplicas` the most. A service may name an `existingSecret` of
# its own, which no other service then sees.
services:
  ingress:
    replicas: 2
    maxReplicas: 10
  processor:
    replicas: 2
    maxReplicas: 12
  dispatcher:
    replicas: 2
    maxReplicas: 12
  console:
    replicas: 1
    # A Secret with ONCEPOST_ROOT_TOKEN, with which you first sign in.
    existingSecret: ""

# For every pod. A service may have `resources` of its own.
resources:
  requests: { cpu: 250m, memory: 256Mi }
  limits: { memory: 1Gi }

# Scales the processor on consumer lag, which needs KEDA, and the ingress and the dispatcher on CPU.
autoscaling:
  enabled: false
  # Unread messages that call for one more instance.
  lagPerReplica: 2000
  # Of the CPU that a pod requests.
  cpuPercent: 70
  # A TriggerAuthentication of your own, for a private authority or client certificates.
  triggerAuthentication: ""

# Publishes the webhook and unsubscribe routes only. Health, metrics and the console stay inside the cluster.
publicIngress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
nodeSelector: {}
tolerations: []
