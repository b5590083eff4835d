# A claim, sent to every cluster labelled env=dev. Each binds it to a volume of its own: `kubectl umbra get pv`.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: shop
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: data
  namespace: shop
spec:
  subscribers:
    - clusterAffinity:
        matchLabels: { env: dev }
  feeds:
    - { apiVersion: v1, kind: PersistentVolumeClaim, name: data }
