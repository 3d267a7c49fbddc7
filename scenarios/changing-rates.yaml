# An arrival rate that changes through the day.
#
# The nodes hold 30 pods of 5 minutes each, so they can serve 6 a minute. At 1 a minute nobody waits. From 9h to 10h the
# rate is 10 a minute and a queue builds, which is gone again well before noon. The second day repeats the first.
apiVersion: zonesim/v1
kind: Scenario
name: changing-rates
until: 2d
sampleInterval: 5m
nodeGroups:
  - {name: general, zones: [a, b, c], nodesPerZone: 1, allocatable: {cpu: 10, memory: 40Gi}}
arrivals:
  - name: builds
    rates: [{at: 0s, rate: 1/m}, {at: 9h, rate: 10/m}, {at: 10h, rate: 1/m}]
    repeatEvery: 1d
    lifetime: 5m
    template:
      spec:
        containers: [{name: main, image: "build:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
