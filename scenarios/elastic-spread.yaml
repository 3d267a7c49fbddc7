# Spread over three elastic zones, and what the strict gate costs when nothing fails.
#
# Twelve pods end up four to a zone. Lenient spread starts them all in one creation time, 30s. With `--spread strict`
# they start three at a time, and the last is running at 2m.
apiVersion: zonesim/v1
kind: Scenario
name: elastic-spread
elastic:
  zones: [a, b, c]
  creationTime: 30s
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 12
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
