# A day on 5,000 nodes: 100,000 replicas, over half a million batch pods, a rollout and a drain.
#
# `web` grows for the working day, and is rolled out at noon. The old nodes are drained in the evening. There is room
# throughout, so no pod waits for a node.
apiVersion: zonesim/v1
kind: Scenario
name: large-day
until: 1d
sampleInterval: 5m
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1600, allocatable: {cpu: 32, memory: 128Gi}, hourlyCost: 1.5}
  - {name: old, nodesPerZone: {a: 67, b: 67, c: 66}, allocatable: {cpu: 16, memory: 64Gi}, hourlyCost: 0.9, labels: {age: old}}
kubelet:
  startupTime: {uniform: {min: 2s, max: 20s}}
  shutdownTime: 5s
arrivals:
  - name: batch
    rates: [{at: 0s, rate: 2/s}, {at: 8h, rate: 12/s}, {at: 18h, rate: 4/s}]
    lifetime: {exponential: {mean: 10m}}
    template:
      spec:
        containers: [{name: main, image: "batch:1", resources: {requests: {cpu: 2, memory: 4Gi}}}]
events:
  - {at: 7h, scale: {workload: deployment/web, replicas: 100000}}
  - {at: 12h, restart: {workload: deployment/web}}
  - {at: 20h, scale: {workload: deployment/web, replicas: 40000}}
  - {at: 21h, drain: {selector: {age: old}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 40000
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
