# StatefulSets that stop at a full tier, or spill over.
#
# The gold and silver tiers each hold two of these pods. `stops` requires gold: its third pod stays Pending, and since
# pods start in order, its fourth is never made. `spills` only prefers silver, so its last two pods go to a plain node.
apiVersion: zonesim/v1
kind: Scenario
name: full-tier
nodeGroups:
  - {name: gold, zones: [a], nodesPerZone: 1, allocatable: {cpu: 2, memory: 4Gi}, labels: {tier: gold}}
  - {name: silver, zones: [a], nodesPerZone: 1, allocatable: {cpu: 2, memory: 4Gi}, labels: {tier: silver}}
  - {name: plain, zones: [a], nodesPerZone: 1, allocatable: {cpu: 16, memory: 32Gi}}
kubelet: {startupTime: 10s}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stops}
spec:
  replicas: 4
  selector: {matchLabels: {app: stops}}
  template:
    metadata: {labels: {app: stops}}
    spec:
      nodeSelector: {tier: gold}
      containers: [{name: main, image: "stops:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: spills}
spec:
  replicas: 4
  selector: {matchLabels: {app: spills}}
  template:
    metadata: {labels: {app: spills}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: tier, operator: In, values: [silver]}]}
      containers: [{name: main, image: "spills:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
