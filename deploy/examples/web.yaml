# A web server for claim-to-volume.yaml's namespace. Its ConfigMap and claim follow it without being feeds.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
data:
  GREETING: Hello
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, 'echo "$GREETING" | tee /data/index.html && exec httpd -f -v -p 8080 -h /data']
          envFrom:
            - configMapRef: { name: web }
          ports:
            - containerPort: 8080
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: data }
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: web
  namespace: shop
spec:
  subscribers:
    - clusterAffinity:
        matchLabels: { env: dev }
  feeds:
    - { apiVersion: apps/v1, kind: Deployment, name: web }
