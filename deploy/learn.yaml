# Learns from the servers' feedback log every ten minutes. Until a version is live it has no rows.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clickrank-learn
spec:
  replicas: 1
  selector:
    matchLabels: {app: clickrank-learn}
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app: clickrank-learn}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: learn
          image: registry.example/clickrank:0.2.0
          args: [learn, /feedback, --every, "600", --store, "s3://my-bucket/models"]
          envFrom:
            - secretRef: {name: clickrank-train}
          resources:
            limits: {cpu: "2", memory: 4Gi}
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
# Every server writes here, so it needs a storage class that several nodes can mount.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: clickrank-feedback
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
