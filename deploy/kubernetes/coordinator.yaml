# kubectl create secret generic s2cfcm-coordinator --from-file kits/coordinator
# To add or revoke a party, replace that secret; the coordinator needs no restart. The claim holds the queue and all results.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: s2cfcm-coordinator}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
---
# TLS must pass through to the coordinator, which reads each site's certificate.
apiVersion: v1
kind: Service
metadata: {name: s2cfcm-coordinator}
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: s2cfcm-coordinator}
  ports:
    - {name: grpc, port: 8470, targetPort: grpc}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: s2cfcm-coordinator}
spec:
  replicas: 1
  strategy: {type: Recreate} # one process holds the queue
  selector:
    matchLabels: {app.kubernetes.io/name: s2cfcm-coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: s2cfcm-coordinator}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: s2cfcm:0.1.0
          args: [coordinator, /kit/coordinator.yaml, --out, /results/standing, --serve, --set, "metrics=0.0.0.0:9470"]
          ports:
            - {name: grpc, containerPort: 8470}
            - {name: metrics, containerPort: 9470}
          # Kubernetes' own gRPC probe cannot present a certificate.
          readinessProbe: {tcpSocket: {port: grpc}, periodSeconds: 2}
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kit, mountPath: /kit, readOnly: true}
            - {name: results, mountPath: /results}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kit, secret: {secretName: s2cfcm-coordinator, defaultMode: 288}} # 0440
        - {name: results, persistentVolumeClaim: {claimName: s2cfcm-coordinator}}
        - {name: tmp, emptyDir: {}}
