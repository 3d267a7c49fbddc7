# Consolidation undoes kube-scheduler's default spread, which Karpenter does not know.
#
# The pods start on three nodes, two in each zone. Karpenter replaces those by one cheaper node, and all six pods end in
# one zone. `zonesim check` then finds that a zone takes the workload down.
#
# With a constraint of its own, even a soft one, it keeps a node in each zone:
#   zonesim run scenarios/consolidation-skew.yaml --set 'deployment/web.spec.template.spec.topologySpreadConstraints=
#     [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway,
#       labelSelector: {matchLabels: {app: web}}}]'
apiVersion: zonesim/v1
kind: Scenario
name: Skew from consolidation
until: 30m
kubelet: {startupTime: 20s}
cloud:
  zones: [a, b, c]
  provisionTime: 60s
  instanceTypes:  # the prices are made up
    - {name: small, cpu: 2, memory: 8Gi, price: 0.10, spotPrice: 0.04}
    - {name: medium, cpu: 4, memory: 16Gi, price: 0.19, spotPrice: 0.07}
    - {name: large, cpu: 8, memory: 32Gi, price: 0.36, spotPrice: 0.13}
nodeGroups:
  # It stands for the nodes that Karpenter launched at a busier hour.
  - {name: earlier, nodesPerZone: 1, instanceType: small, labels: {karpenter.sh/nodepool: default}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
  disruption: {consolidateAfter: 5m, budgets: [{nodes: 100%}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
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
      containers: [{name: web, image: web, resources: {requests: {cpu: 600m, memory: 1Gi}}}]
