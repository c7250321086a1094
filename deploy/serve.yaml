# Replicas that follow the live version in a bucket. docs/deployment.md has the secrets they need.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clickrank
spec:
  replicas: 3
  selector:
    matchLabels: {app: clickrank}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: clickrank}
    spec:
      # Kubernetes would otherwise set CLICKRANK_PORT to the URL of the Service below.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: registry.example/clickrank:0.2.0
          args: [serve, --log-dir, /feedback, --store, "s3://my-bucket/models"]
          envFrom:
            - secretRef: {name: clickrank-serve}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service stop sending requests before the server stops taking them.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            # One worker starts for each core of the limit.
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: feedback, mountPath: /feedback}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: feedback
          persistentVolumeClaim: {claimName: clickrank-feedback}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: clickrank
spec:
  selector: {app: clickrank}
  ports:
    - {name: http, port: 80, targetPort: http}
