#--set kubelet.startupTime.samples=b.csv
apiVersion: zonesim/v1
kind: Scenario
kubelet: {startupTime: {samples: [18s, 25s]}}
---
apiVersion: zonesim/v1
kind: Variant
path: kubelet.startupTime.samples
value: b.csv
depth: 2
standsFor: {samples: [1s, 2s]}
