# The budget lets one pod move at a time, so this upgrade takes hours. Many pods move to a node that is drained later,
# and so are lost again soon after they were made. That is no loop: the upgrade finishes.
# expect: no stuck
# expect: 30 machines removed_by=upgrade
# expect: 120 pods phase=Running
apiVersion: zonesim/v1
kind: Scenario
kubelet: {startupTime: 2m}
nodeGroups: [{name: general, zones: [a, b, c], nodesPerZone: 10, allocatable: {cpu: 16, memory: 64Gi}}]
events: [{at: 1m, upgrade: {nodeGroup: general, maxSurge: 0, maxUnavailable: 3}}]
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 120
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: web, resources: {requests: {cpu: 500m}}}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
