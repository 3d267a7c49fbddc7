#--set nodeGroups.g.labels["a.b/c"]=d
apiVersion: zonesim/v1
kind: Scenario
seed: 0x10
until: 1h30m
nodeGroups:
  - {name: g, zones: [a, b], nodesPerZone: {a: 1}, allocatable: {cpu: 1.5, memory: 4Gi}, hourlyCost: 0.1, autoscaling: {maxPerZone: 3}}
kubelet: {startupTime: {samples: [1.5, 2s]}, shutdownTime: {uniform: {min: 1s, max: 2s}}}
elastic: {zones: [a], failureRate: 5%, overrides: {a: {stock: 1}}, throttling: {refill: 2/s}, sizes: [0.25], vswitches: {v: a}}
arrivals:
  - {name: s, template: &t {spec: {containers: [{name: c, image: i}]}}, rates: [{at: 0s, rate: 1/m}], repeatEvery: 1d}
  - {name: t, template: {<<: *t}, trace: {rows: [{arrival: 1, duration: 2s, cpu: 1, memory: 1Ki}]}}
events:
  - {at: 1m, scale: {nodeGroup: g, nodesPerZone: 2}}
  - {at: 2m, taint: {node: g-a-1, add: [{key: k, effect: NoExecute}]}}
  - {at: 3m, delete: {pod: s-1}}
  - {at: 4m, apply: [{apiVersion: v1, kind: Node, metadata: {name: m}, status: {capacity: {pods: 1}}}]}
