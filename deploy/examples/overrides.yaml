# Every cluster's copy of web.yaml's ConfigMap names that cluster.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: greeting
spec:
  feed: { apiVersion: v1, kind: ConfigMap, namespace: shop, name: web }
  overridePolicy: ApplyNow
  overrides:
    - type: MergePatch
      substitute: true
      value: |
        data:
          GREETING: Hello from ${cluster.name}
---
# A Localization is for the cluster whose namespace it is in: c2 alone runs two replicas.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: more-replicas
  namespace: cluster-c2
spec:
  feed: { apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web }
  overridePolicy: ApplyNow
  overrides:
    - type: JSONPatch
      value: |
        - { op: replace, path: /spec/replicas, value: 2 }
