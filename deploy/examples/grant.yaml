# Group shop-team may edit namespace shop: on the hub, by Subscription to cluster c1, and live in c1.
apiVersion: umbra.dev/v1alpha1
kind: Grant
metadata:
  name: shop-team
spec:
  subjects:
    - { kind: Group, name: shop-team }
  role: edit
  namespaces: [shop]
  clusterSelector:
    matchLabels: { clusters.clusternet.io/cluster-name: c1 }
  proxy: true
