# Merges the shards of sweep-job.yaml into /results/merged. Create it once that Job is complete.
# It fails if a requirement is not met, with the results written.
apiVersion: batch/v1
kind: Job
metadata:
  name: zonesim-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: merge
          image: registry.example/zonesim:0.2.0
          command: [sh, -c, "zonesim merge /results/shard-* --out /results/merged"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: zonesim-results}
