# Pod affinity and anti-affinity: databases keep apart, and their clients follow them.
#
# The two `ledger` pods refuse to share a zone, so they take two of the three. Each `teller` pod needs a `ledger` pod in
# its zone, so all eight run in those two, and the third zone stays empty.
apiVersion: zonesim/v1
kind: Scenario
name: pod-affinity
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 2, allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger}
spec:
  replicas: 2
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: ledger}}}
      containers: [{name: main, image: "ledger:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: teller}
spec:
  replicas: 8
  selector: {matchLabels: {app: teller}}
  template:
    metadata: {labels: {app: teller}}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: ledger}}}
      containers: [{name: main, image: "teller:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
