# kubectl create secret generic s2cfcm-site --from-file kits/sites/north
# The claim s2cfcm-data is yours to make, with table.csv in it. A site needs no Service.
# Keep the claim s2cfcm-site: beside the results it holds the site's noise secret and its privacy ledger.
# Its runs and budget: kubectl exec deploy/s2cfcm-site -- s2cfcm status /kit --out /results
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: s2cfcm-site}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: s2cfcm-site}
spec:
  replicas: 1
  strategy: {type: Recreate} # two processes with one certificate would displace each other
  selector:
    matchLabels: {app.kubernetes.io/name: s2cfcm-site}
  template:
    metadata:
      labels: {app.kubernetes.io/name: s2cfcm-site}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: site
          image: s2cfcm:0.1.0
          args:
            [site, /kit/site.yaml, --out, /results, --supervised, --set, data=/data/table.csv, --set, "metrics=0.0.0.0:9470"]
          ports:
            - {name: metrics, containerPort: 9470}
          readinessProbe: {httpGet: {port: metrics, path: /metrics}}
          resources: {requests: {cpu: "1", memory: 2Gi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kit, mountPath: /kit, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
            - {name: results, mountPath: /results}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kit, secret: {secretName: s2cfcm-site, defaultMode: 288}} # 0440
        - {name: data, persistentVolumeClaim: {claimName: s2cfcm-data, readOnly: true}}
        - {name: results, persistentVolumeClaim: {claimName: s2cfcm-site}}
        - {name: tmp, emptyDir: {}}
