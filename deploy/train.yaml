# Trains from scratch on a log in a bucket. It is suspended, because learn.yaml keeps the model
# fresh: start it by hand for the first version, or remove `suspend` to retrain every night instead.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: clickrank-train
spec:
  schedule: "0 3 * * *"
  suspend: true
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A mistake in the input (2) and a refused promotion (3) would only happen again.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: train
              image: registry.example/clickrank:0.2.0
              args: [train, "s3://my-bucket/logs/", --promote, --store, "s3://my-bucket/models"]
              envFrom:
                - secretRef: {name: clickrank-train}
              resources:
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: cache, mountPath: /cache}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: cache, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
