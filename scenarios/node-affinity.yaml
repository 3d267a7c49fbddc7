# Required against preferred node affinity.
#
# Two Deployments of three pods each want a fast node, and the two fast nodes hold four pods in all. `insists` comes
# first and takes three places. `prefers` takes the last one and puts two pods on the slow node. At 1m `insists` grows by
# one, and that pod stays Pending although the slow node has room.
apiVersion: zonesim/v1
kind: Scenario
name: node-affinity
nodeGroups:
  - {name: fast, zones: [a], nodesPerZone: 2, allocatable: {cpu: 2, memory: 8Gi}, labels: {speed: fast}}
  - {name: slow, zones: [a], nodesPerZone: 1, allocatable: {cpu: 8, memory: 32Gi}}
events:
  - {at: 1m, scale: {workload: deployment/insists, replicas: 4}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: insists}
spec:
  replicas: 3
  selector: {matchLabels: {app: insists}}
  template:
    metadata: {labels: {app: insists}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: speed, operator: In, values: [fast]}]
      containers: [{name: main, image: "app:1", resources: {requests: {cpu: 1, memory: 4Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefers}
spec:
  replicas: 3
  selector: {matchLabels: {app: prefers}}
  template:
    metadata: {labels: {app: prefers}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: speed, operator: In, values: [fast]}]}
      containers: [{name: main, image: "app:1", resources: {requests: {cpu: 1, memory: 4Gi}}}]
