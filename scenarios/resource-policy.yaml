# A ResourcePolicy bursts from your own nodes to elastic capacity, at a price.
#
# The nodes hold 12 pods. At 10m `web` grows from 9 to 20, so 8 pods go to elastic instances. At 40m30s it shrinks again,
# and those go first. The hour costs 0.60 for the nodes and 0.20 for the instances, at these made-up prices.
apiVersion: zonesim/v1
kind: Scenario
name: resource-policy
until: 1h
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 4, memory: 16Gi}, hourlyCost: 0.2}
elastic:
  zones: [a, b, c]
  creationTime: 30s
  prices: {vcpuSecond: 0.00001, gibSecond: 0.000002}
events:
  - {at: 10m, scale: {workload: deployment/web, replicas: 20}}
  - {at: 40m30s, scale: {workload: deployment/web, replicas: 9}}
---
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata: {name: nodes-first}
spec:
  selector: {app: web}
  strategy: prefer
  units: [{resource: ecs}, {resource: eci}]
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
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
