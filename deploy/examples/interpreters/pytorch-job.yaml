# A Kubeflow PyTorchJob brings what its master's and workers' pods name, and reports those pods.
# It has no replicasPath: its workers must reach each other, so it goes whole to each cluster.
apiVersion: umbra.dev/v1alpha1
kind: Interpreter
metadata:
  name: pytorch-job
spec:
  target: { apiVersion: kubeflow.org/v1, kind: PyTorchJob }
  podTemplatePaths: [spec.pytorchReplicaSpecs.*.template]
  healthy: >-
    object.status.conditions.exists(c, c.type in ['Running', 'Succeeded'] && c.status == 'True') &&
    !object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
  bound:
    rules:
      - { apiVersion: v1, kind: Pod, owned: true }
