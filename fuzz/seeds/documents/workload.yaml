#--set deployment/web.spec.replicas=3
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  strategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  selector: &own {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {k8s.aliyun.com/eci-fail-strategy: fail-fast, other: "a\tb"}
    spec:
      hostNetwork: yes
      containers:
        - {name: c, image: "i:1", args: [a], ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5, a.b/c: 1}}}
      volumes: [{name: v, emptyDir: {}}]
      tolerations: [{operator: Exists}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, labelSelector: *own}]
