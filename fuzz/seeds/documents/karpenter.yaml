# The cloud takes back a zone's spot nodes, and has no more there for half an hour.
#
# Karpenter drains them at the notice. The spread keeps their pods in that zone, where no spot is to be had, so it
# falls back to nodes on demand. Once spot is back, consolidation moves the pods onto it again.
#
# With spot alone, a third of the pods wait for the half hour:
#   zonesim run scenarios/spot-nodes.yaml --set 'nodepool/default.spec.template.spec.requirements.0.values=[spot]'
apiVersion: zonesim/v1
kind: Scenario
name: Spot reclaimed in one zone
until: 1h
kubelet: {startupTime: 20s}
cloud:
  zones: [a, b, c]
  provisionTime: 60s
  instanceTypes:  # the prices are made up
    - {name: small, cpu: 2, memory: 8Gi, price: 0.10, spotPrice: 0.04}
    - {name: medium, cpu: 4, memory: 16Gi, price: 0.19, spotPrice: 0.07}
    - {name: large, cpu: 8, memory: 32Gi, price: 0.36, spotPrice: 0.13}
events:
  - {at: 10m, soldOut: {zone: a, capacityType: spot, for: 30m}}
  - {at: 10m, interrupt: {zone: a}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]
  disruption: {consolidateAfter: 5m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 21
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          minDomains: 3
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      containers: [{name: web, image: web, resources: {requests: {cpu: 1, memory: 2Gi}}}]
