# The strict gate, step by step.
#
# Creation takes 10s in zone a, 20s in b and 60s in c.
#   1. With `--spread lenient`, two pods are bound to each zone at once. At 10s two run in a and none elsewhere.
#   2. Strict spread binds one to each zone, and holds the other three.
#   3. At 10s the pod in a is created. Nothing is released.
#   4. At 20s the pod in b is created. One pod is released, and it goes to c, whose first pod is still on its way.
#   5. With `--spread anyway`, nothing is ever held.
apiVersion: zonesim/v1
kind: Scenario
name: gate-steps
scheduler: {spread: strict}
elastic:
  zones: [a, b, c]
  creationTime: 10s
  overrides:
    b: {creationTime: 20s}
    c: {creationTime: 60s}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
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
