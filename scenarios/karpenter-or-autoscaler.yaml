# One day's load, twice: on a NodePool of Karpenter's, and on a node group of cluster-autoscaler's.
#
# The table of node groups sets their costs side by side. Karpenter fits its nodes to the load and so costs less, but it
# launches more nodes and evicts more pods on the way: see `deleted_by` in the pods table.
#
# Try a calmer Karpenter:
#   zonesim run scenarios/karpenter-or-autoscaler.yaml --set nodepool/karpenter.spec.disruption.consolidationPolicy=WhenEmpty
apiVersion: zonesim/v1
kind: Scenario
name: Karpenter or cluster-autoscaler
until: 1d
kubelet: {startupTime: 20s}
cloud:
  zones: [a, b, c]
  provisionTime: 60s
  instanceTypes:  # the prices are made up
    - {name: small, cpu: 2, memory: 8Gi, price: 0.10, spotPrice: 0.04}
    - {name: medium, cpu: 4, memory: 16Gi, price: 0.19, spotPrice: 0.07}
    - {name: large, cpu: 8, memory: 32Gi, price: 0.36, spotPrice: 0.13}
clusterAutoscaler: {expander: least-waste}
nodeGroups:
  - name: autoscaler
    nodesPerZone: 1
    instanceType: large
    labels: {fleet: autoscaler}
    autoscaling: {maxPerZone: 10}
demand:
  - workload: "*/deployment/*"
    cpu: 5
    factor:
      - {at: 6h, value: 5, over: 4h}
      - {at: 13h, value: 3, over: 1h}
      - {at: 18h, value: 8, over: 1h}
      - {at: 20h, value: 1, over: 3h}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: karpenter}
spec:
  template:
    metadata: {labels: {fleet: karpenter}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 5m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-karpenter}
spec:
  replicas: 9
  selector: {matchLabels: {app: on-karpenter}}
  template:
    metadata: {labels: {app: on-karpenter}}
    spec:
      nodeSelector: {fleet: karpenter}
      containers: [{name: web, image: web, resources: {requests: {cpu: 900m, memory: 2Gi}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: on-karpenter}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: on-karpenter}
  minReplicas: 3
  maxReplicas: 100
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 65}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-autoscaler}
spec:
  replicas: 9
  selector: {matchLabels: {app: on-autoscaler}}
  template:
    metadata: {labels: {app: on-autoscaler}}
    spec:
      nodeSelector: {fleet: autoscaler}
      containers: [{name: web, image: web, resources: {requests: {cpu: 900m, memory: 2Gi}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: on-autoscaler}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: on-autoscaler}
  minReplicas: 3
  maxReplicas: 100
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 65}}}]
