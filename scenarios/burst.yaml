# A burst on three elastic zones, one of them failing: the built-in demo.
#
# Most creations in zone c fail for the first five minutes. Lenient spread binds all pods at once, so zones a and b run
# far ahead of c. Strict spread holds pods back until c catches up: the skew stays at 1, and pods wait longer.
apiVersion: zonesim/v1
kind: Scenario
name: burst
seed: 7
elastic:
  zones: [a, b, c]
  creationTime: {lognormal: {p50: 20s, p99: 60s}}
  failureRate: 0.02
  overrides:
    c: {failureRate: 0.8}
manifests:
  - apiVersion: apps/v1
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
          containers:
            - name: web
              image: web:1
              resources: {requests: {cpu: 1, memory: 2Gi}}
events:
  - {at: 5m, elastic: {zone: c, failureRate: 0.02}}
