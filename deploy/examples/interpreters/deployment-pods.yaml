# Reports each Deployment's pods to the hub, where `kubectl get pods` and `kubectl logs deploy/web` then find them.
apiVersion: umbra.dev/v1alpha1
kind: Interpreter
metadata:
  name: deployment-pods
spec:
  target: { apiVersion: apps/v1, kind: Deployment }
  bound:
    rules:
      - { apiVersion: v1, kind: Pod, owned: true }
