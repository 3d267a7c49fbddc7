# A sweep as an Indexed Job: each pod runs one shard. See docs/many-machines.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: zonesim-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: zonesim-sweep
spec:
  completionMode: Indexed
  completions: 4 # the N of --shard
  parallelism: 4
  backoffLimitPerIndex: 3 # a shard that is tried again resumes
  maxFailedIndexes: 0 # there is no merge without every shard, so stop at the first that gives up
  podReplacementPolicy: Failed # never two pods in one shard's folder
  podFailurePolicy:
    rules:
      - action: FailJob # bad input stays bad
        onExitCodes: {operator: In, values: [2]}
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sweep
          image: registry.example/zonesim:0.2.0 # yours, built from deploy/Dockerfile
          command:
            - sh
            - -c
            - |
              trap 'exit 143' TERM # as process 1, the shell would ignore it
              zonesim "$@" &
              wait $!
              status=$?
              # With 1, a requirement is not met, but the shard is whole. The merge gives the verdict.
              [ $status -eq 1 ] || exit $status
            - sh
          args:
            - sweep
            - /input/scenario.yaml
            - --vary=elastic.failureRate=0,0.1,0.3
            - --seeds=30
            - --threads=2
            - --shard=$(JOB_COMPLETION_INDEX)/4
            - --out=/results/shard-$(JOB_COMPLETION_INDEX)
          resources:
            requests: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: input, mountPath: /input}
            - {name: results, mountPath: /results}
      volumes:
        - name: input
          configMap: {name: zonesim-input}
        - name: results
          persistentVolumeClaim: {claimName: zonesim-results}
