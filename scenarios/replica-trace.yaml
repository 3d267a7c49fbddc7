# Replay recorded replica counts.
#
# `web` follows the table: 3, 12, 30, then 6. The nodes hold 24, so at the peak six pods wait until they are scaled away.
# To replay an export, put `file: replicas.csv` and `columns: {time: Time, replicas: web}` in the place of `rows`.
apiVersion: zonesim/v1
kind: Scenario
name: replica-trace
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 8, memory: 32Gi}}
replicaTraces:
  - workload: deployment/web
    rows:
      - {time: 0s, replicas: 3}
      - {time: 5m, replicas: 12}
      - {time: 10m, replicas: 30}
      - {time: 20m, replicas: 6}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
