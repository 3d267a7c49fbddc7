# A drain goes at the pace of a disruption budget.
#
# Zone a has three of the nine pods, and is drained at 2m. The budget lets one pod be away at a time, and a pod takes
# 30s to start. So they leave at 2m, 2m30s and 3m, and at least eight are always running.
apiVersion: zonesim/v1
kind: Scenario
name: drain
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 8, memory: 32Gi}}
kubelet: {startupTime: 30s}
events:
  - {at: 2m, drain: {zone: a}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 9
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
          nodeTaintsPolicy: Honor  # else the cordoned zone holds the minimum, and the drain sticks
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
