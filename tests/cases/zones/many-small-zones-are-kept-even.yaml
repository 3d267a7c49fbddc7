# Twenty zones of two nodes stay even, by a constraint and by a preference, also after one has lost a node and its pods.
# expect: 40 pods workload=required phase=Running
# expect: 2 pods workload=required phase=Running zone=a
# expect: 2 pods workload=required phase=Running zone=t
# expect: 20 pods workload=preferred phase=Running
# expect: 1 pods workload=preferred phase=Running zone=a
# expect: 1 pods workload=preferred phase=Running zone=t
apiVersion: zonesim/v1
kind: Scenario
nodeGroups: [{name: g, zones: [a, b, c, d, e, f, g, h, i, j, k, l, m, "n", o, p, q, r, s, t], nodesPerZone: 2}]
events: [{at: 1m, delete: {node: g-a-0}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: required}
spec:
  replicas: 40
  selector: {matchLabels: {app: required}}
  template:
    metadata: {labels: {app: required}}
    spec:
      containers: [{name: main, image: "app:1", resources: {requests: {cpu: 100m}}}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: required}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: preferred}
spec:
  replicas: 20
  selector: {matchLabels: {app: preferred}}
  template:
    metadata: {labels: {app: preferred}}
    spec:
      containers: [{name: main, image: "app:1", resources: {requests: {cpu: 100m}}}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: preferred}}}
