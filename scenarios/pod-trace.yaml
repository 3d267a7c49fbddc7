# Replay recorded pods, each with its own arrival, duration and size.
#
# The node has 8 cpus. The third pod needs 6, and waits until 5m for the first to finish. The small fourth overtakes it.
# To replay an export, put `file: pods.csv` and `columns: {arrival: start, duration: runtime}` in the place of `rows`.
apiVersion: zonesim/v1
kind: Scenario
name: pod-trace
nodeGroups:
  - {name: general, zones: [a], nodesPerZone: 1, allocatable: {cpu: 8, memory: 32Gi}}
arrivals:
  - name: task
    trace:
      rows:
        - {arrival: 0s, duration: 5m, cpu: 4, memory: 8Gi}
        - {arrival: 30s, duration: 10m, cpu: 2, memory: 4Gi}
        - {arrival: 1m, duration: 2m, cpu: 6, memory: 16Gi}
        - {arrival: 2m, duration: 1m, cpu: 500m, memory: 1Gi}
    template:
      spec:
        containers: [{name: main, image: "task:1"}]
