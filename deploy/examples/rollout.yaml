# web.yaml's Subscription, sending each change to one cluster, then a quarter of them, then the rest.
# A wave starts once the last has been healthy for five minutes.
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
  rollout:
    waves:
      - count: 1
      - percent: 25
    soakSeconds: 300
