# A burst meets the provider's rate limit, and then its vCPU quota.
#
# Of 300 pods, the rate limit lets 100 start an attempt at once. The others fail, and try again every 30s. The quota
# covers 250, so those are running at 20s, 50s and 80s, and the last 50 stay Pending with QuotaExceeded.
apiVersion: zonesim/v1
kind: Scenario
name: quota-and-throttling
until: 5m
elastic:
  zones: [a, b, c]
  creationTime: 20s
  retryDelay: 10s
  throttling: {burst: 100, refill: 20/s}
  vcpuQuota: 250
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 300
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: "web:1", resources: {requests: {cpu: 1, memory: 2Gi}}}]
