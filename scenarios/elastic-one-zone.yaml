# Elastic pods kept in one zone by affinity.
#
# `pinned` names zone b. `together` names no zone, but needs its own kind beside it, so its first pod picks the zone for
# all six.
apiVersion: zonesim/v1
kind: Scenario
name: elastic-one-zone
elastic:
  zones: [a, b, c]
  creationTime: 30s
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pinned}
spec:
  replicas: 6
  selector: {matchLabels: {app: pinned}}
  template:
    metadata: {labels: {app: pinned}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]
      containers: [{name: main, image: "pinned:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: together}
spec:
  replicas: 6
  selector: {matchLabels: {app: together}}
  template:
    metadata: {labels: {app: together}}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: together}}}
      containers: [{name: main, image: "together:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
