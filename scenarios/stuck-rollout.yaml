# A rollout that can never finish, and what blocks it.
#
# There is one pod on each of the three nodes, and no two may share one. With three replicas, the default 25% allows one
# extra pod and none unavailable. The extra pod has nowhere to go, so no old pod ever leaves, and the run says so.
# `--set deployment/proxy.spec.strategy.rollingUpdate.maxUnavailable=1` mends it.
apiVersion: zonesim/v1
kind: Scenario
name: stuck-rollout
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 8, memory: 32Gi}}
events:
  - {at: 1m, restart: {workload: deployment/proxy}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  replicas: 3
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: proxy}}}
      containers: [{name: main, image: "proxy:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
