# A rollout skews a spread, unless the constraint has matchLabelKeys.
#
# While `plain` rolls, its constraint counts old and new pods together, and the old ones then leave with no regard to
# zones. On many seeds it ends with a skew of 2 or more. `keyed` counts only its own revision, and always ends even.
apiVersion: zonesim/v1
kind: Scenario
name: rollout-skew
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 3, allocatable: {cpu: 16, memory: 64Gi}}
kubelet:
  startupTime: {uniform: {min: 5s, max: 15s}}
  shutdownTime: 5s
events:
  - {at: 5m, restart: {workload: deployment/plain}}
  - {at: 5m, restart: {workload: deployment/keyed}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  replicas: 9
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: plain}}
      containers: [{name: main, image: "plain:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: keyed}
spec:
  replicas: 9
  selector: {matchLabels: {app: keyed}}
  template:
    metadata: {labels: {app: keyed}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: keyed}}
          matchLabelKeys: [pod-template-hash]
      containers: [{name: main, image: "keyed:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
