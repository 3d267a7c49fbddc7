# The cluster autoscaler grows a group from zero, and shrinks it again.
#
# The DaemonSet leaves room for three `web` pods on a node, so 18 pods get six nodes, two a zone. The scan at 10s orders
# them, and they take 90s. At 10m `web` shrinks to nothing. Ten minutes later the idle nodes are removed.
apiVersion: zonesim/v1
kind: Scenario
name: autoscaler
until: 30m
nodeGroups:
  - name: general
    zones: [a, b, c]
    nodesPerZone: 0
    allocatable: {cpu: 4, memory: 16Gi}
    hourlyCost: 0.2
    autoscaling: {minPerZone: 0, maxPerZone: 10, provisionTime: 90s, scaleDownAfter: 10m}
events:
  - {at: 10m, scale: {workload: deployment/web, replicas: 0}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers: [{name: main, image: "agent:1", resources: {requests: {cpu: 200m, memory: 256Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 18
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
          minDomains: 3  # a zone with no node is no domain, so without this one zone could get them all
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
