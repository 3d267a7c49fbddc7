# A label change wakes a Pending pod, and never evicts a running one.
#
# The pod asks for a node with an SSD, and there is none. At 1m a node gets the label, and the pod starts there at once.
# At 2m the label goes again, and the pod stays: a node selector counts only when a pod is placed.
apiVersion: zonesim/v1
kind: Scenario
name: label-wakes-pod
nodeGroups:
  - {name: general, zones: [a], nodesPerZone: 2, allocatable: {cpu: 4, memory: 16Gi}}
events:
  - {at: 1m, label: {node: general-a-1, set: {disk: ssd}}}
  - {at: 2m, label: {node: general-a-1, remove: [disk]}}
---
apiVersion: v1
kind: Pod
metadata: {name: indexer}
spec:
  nodeSelector: {disk: ssd}
  containers: [{name: main, image: "indexer:1"}]
