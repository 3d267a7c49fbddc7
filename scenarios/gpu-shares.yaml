# Jobs that share GPUs, beside jobs that need four whole ones. A share never spans two GPUs.
#
# The default scores scatter the shares, so the large jobs wait while GPUs lie partly free: that part is "stranded".
# With `--set devices=null` each node's GPUs are one pool, and the waits look shorter than they are.
apiVersion: zonesim/v1
kind: Scenario
name: GPU shares
until: 6h
warmUp: 1h
devices: [{resource: example.com/gpu, size: 1000}]
scheduler: {ties: fixed}
kubelet: {startupTime: 0s}
nodeGroups:
  - {name: gpu, zones: [a], nodesPerZone: 16, allocatable: {cpu: 64, memory: 256Gi, example.com/gpu: 8000}}
arrivals:
  - name: inference
    rate: 4/m
    lifetime: {exponential: {mean: 20m}}
    template: {spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 2, example.com/gpu: 300}}}]}}
  - name: notebook
    rate: 2/m
    lifetime: {exponential: {mean: 20m}}
    template: {spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 4, example.com/gpu: 600}}}]}}
  - name: training
    rate: 30/h
    lifetime: {exponential: {mean: 30m}}
    template: {spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 8, example.com/gpu: 4000}}}]}}
