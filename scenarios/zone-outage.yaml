# A zone is lost for half an hour: how many nodes does it take to recover?
#
# Zone b stops at 10m, and 20 of the 60 pods with it. They are replaced at 15m50s, once the nodes are found unreachable
# and the default toleration has run out. With 6 nodes a zone, the other two have room for only 8 of them, and 12 wait
# for the zone to return. It takes 8 nodes a zone for none to wait:
#   zonesim plan zone-outage.yaml --vary nodeGroups.general.nodesPerZone=1..20 \
#     --require 'pending_s.max<=1m' --require 'seconds_down<=10m'
# The second condition is for a workload that has no replacement to wait, such as a StatefulSet on a dead node.
apiVersion: zonesim/v1
kind: Scenario
name: zone-outage
until: 1h
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 6, allocatable: {cpu: 8, memory: 32Gi}, hourlyCost: 0.4}
kubelet: {startupTime: 10s}
events:
  - {at: 10m, outage: {zone: b, for: 30m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 60
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
          nodeTaintsPolicy: Honor  # else the dead zone holds the minimum, and no number of nodes is enough
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 2, memory: 4Gi}}}]
