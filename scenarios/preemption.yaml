# A pod of higher priority evicts others, and waits for them to go.
#
# `filler` takes all 8 cpus. At 1m `checkout` needs 2 of them. Two filler pods on one node are evicted, and take 20s to
# shut down. Then `checkout` starts, and their replacements stay Pending.
apiVersion: zonesim/v1
kind: Scenario
name: preemption
nodeGroups:
  - {name: general, zones: [a, b], nodesPerZone: 1, allocatable: {cpu: 4, memory: 16Gi}}
kubelet: {shutdownTime: 20s}
events:
  - {at: 1m, scale: {workload: deployment/checkout, replicas: 1}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: filler}
spec:
  replicas: 8
  selector: {matchLabels: {app: filler}}
  template:
    metadata: {labels: {app: filler}}
    spec:
      containers: [{name: main, image: "filler:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout}
spec:
  replicas: 0
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      priorityClassName: urgent
      containers: [{name: main, image: "checkout:1", resources: {requests: {cpu: 2, memory: 4Gi}}}]
