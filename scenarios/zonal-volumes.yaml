# A volume holds its StatefulSet pod to a zone.
#
# Each of the three pods gets a volume in the zone where it first lands. Zone b is drained at 5m. Its pod stays Pending,
# though the other zones have room, until b is uncordoned at 15m.
apiVersion: zonesim/v1
kind: Scenario
name: zonal-volumes
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 2, allocatable: {cpu: 8, memory: 32Gi}}
events:
  - {at: 5m, drain: {zone: b}}
  - {at: 15m, uncordon: {zone: b}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: db}}
      containers: [{name: main, image: "db:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
