# The worker, and the job that sets it up. Put your own image in both, and make the three Secrets first;
# docs/production.md has the commands.
apiVersion: v1
kind: ConfigMap
metadata:
  name: onceward
data:
  ONCEWARD_KAFKA_CONFIG: /etc/onceward/client.properties
  ONCEWARD_HTTP_ADDR: 0.0.0.0:9464
  ONCEWARD_LOG_FORMAT: json
  # Keep this below terminationGracePeriodSeconds.
  ONCEWARD_SHUTDOWN_TIMEOUT: 20s
---
# Only this job gets the role that may change the schema. Workers exit and are restarted until it has run.
apiVersion: batch/v1
kind: Job
metadata:
  name: onceward-setup
spec:
  # A job cannot be changed, so it makes way for the next release's.
  ttlSecondsAfterFinished: 300
  backoffLimit: 4
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # A Service named onceward would otherwise add variables that start with ONCEWARD_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: setup
          image: registry.example.com/onceward:v1.0.0
          args: [setup]
          envFrom:
            - configMapRef: {name: onceward}
            - secretRef: {name: onceward-owner}
          volumeMounts:
            - {name: files, mountPath: /etc/onceward, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: files
          secret: {secretName: onceward-files, defaultMode: 0440}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: onceward
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: onceward}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: onceward}
    spec:
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: onceward}
      containers:
        - name: worker
          image: registry.example.com/onceward:v1.0.0
          args: [run]
          envFrom:
            - configMapRef: {name: onceward}
            - secretRef: {name: onceward-worker}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          # It stays healthy while Postgres or Kafka is down, as a restart would not help.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: files, mountPath: /etc/onceward, readOnly: true}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: files
          secret: {secretName: onceward-files, defaultMode: 0440}
---
# For Prometheus to find the pods, above all those that are not ready.
apiVersion: v1
kind: Service
metadata:
  name: onceward
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: onceward}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onceward
spec:
  maxUnavailable: 1
  # An outage or a pause makes every pod unready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: onceward}
