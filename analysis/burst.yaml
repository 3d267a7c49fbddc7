# The study's base case: a burst of 60 pods on elastic capacity in three zones.
# The creation time and the failure rate are assumptions, not measurements of any cloud.
apiVersion: zonesim/v1
kind: Scenario
name: burst
elastic:
  zones: [a, b, c]
  creationTime: {lognormal: {p50: 20s, p99: 60s}}
  failureRate: 0.05
  retryDelay: 10s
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
          containers: [{name: web, image: web}]
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {matchLabels: {app: web}}
