# One pod a node, by anti-affinity on the hostname.
#
# Five replicas meet three nodes, so two wait. At 2m the group doubles, and those two start on new nodes.
apiVersion: zonesim/v1
kind: Scenario
name: one-pod-a-node
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 8, memory: 32Gi}}
events:
  - {at: 2m, scale: {nodeGroup: general, nodesPerZone: 2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  replicas: 5
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: proxy}}}
      containers: [{name: main, image: "proxy:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
