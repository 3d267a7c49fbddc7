# A Job works through its completions, while a DaemonSet follows the nodes.
#
# The Job runs ten pods of one minute each, four at a time, and is done at 3m. The DaemonSet has a pod on each of the
# three nodes, and on each of the three that are added at 5m.
apiVersion: zonesim/v1
kind: Scenario
name: job-and-daemonset
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 4, memory: 16Gi}}
jobs:
  - {name: import, lifetime: 1m}
events:
  - {at: 5m, scale: {nodeGroup: general, nodesPerZone: 2}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  completions: 10
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "import:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers: [{name: main, image: "agent:1", resources: {requests: {cpu: 100m, memory: 128Mi}}}]
