# A small shop with a fault in each workload, for `zonesim check`.
#
# All runs well until something fails. `pay` has one pod. `cart` has a budget that allows no eviction. The spread
# constraint of `web` counts a dead zone, and its own old pods during a rollout.
apiVersion: zonesim/v1
kind: Scenario
name: shop
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 2, allocatable: {cpu: 8, memory: 32Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pay}
spec:
  replicas: 1
  selector: {matchLabels: {app: pay}}
  template:
    metadata: {labels: {app: pay}}
    spec:
      containers: [{name: main, image: "pay:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart}
spec:
  replicas: 3
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers: [{name: main, image: "cart:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart}
spec:
  minAvailable: 3
  selector: {matchLabels: {app: cart}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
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
