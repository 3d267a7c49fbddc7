# A burst goes to elastic instances while nodes are on their way.
#
# At 5m `web` wants 24 more pods. The policy lets ten go to instances, which serve after 30s. The other 14 wait, so
# cluster-autoscaler orders nodes for them, which take 3m. The instances' pods are the first to go when the burst is over.
#
# Without instances, all 24 wait for nodes:
#   zonesim run scenarios/burst-until-nodes-come.yaml --set 'resourcepolicy/nodes-first.spec.units=[{resource: ecs}]'
apiVersion: zonesim/v1
kind: Scenario
name: A burst until nodes come
until: 45m
nodeGroups:
  - name: general
    zones: [a, b]
    allocatable: {cpu: 4, memory: 16Gi}
    hourlyCost: 0.2
    autoscaling: {minPerZone: 1, maxPerZone: 10, provisionTime: 3m}
elastic: {zones: [a, b], creationTime: 30s, prices: {vcpuSecond: 0.00001, gibSecond: 0.000002}}  # made up, like the nodes'
events:
  - {at: 5m, scale: {workload: deployment/web, replicas: 32}}
  - {at: 15m, scale: {workload: deployment/web, replicas: 22}}
  - {at: 25m, scale: {workload: deployment/web, replicas: 8}}
---
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata: {name: nodes-first}
spec:
  selector: {app: web}
  units: [{resource: ecs}, {resource: eci, max: 10}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 8
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
