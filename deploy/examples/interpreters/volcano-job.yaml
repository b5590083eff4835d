# A Volcano Job brings what its tasks' pods name, and reports the PodGroup and pods that Volcano makes for it.
apiVersion: umbra.dev/v1alpha1
kind: Interpreter
metadata:
  name: volcano-job
spec:
  target: { apiVersion: batch.volcano.sh/v1alpha1, kind: Job }
  podTemplatePaths: [spec.tasks.*.template]
  healthy: object.status.state.phase in ['Running', 'Completing', 'Completed']
  bound:
    rules:
      - { apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, owned: true }
      - { apiVersion: v1, kind: Pod, owned: true }
---
# A PodGroup that you write follows the Deployment that it names in an annotation.
# The rule is added to the built-in ones, so the Deployment's ConfigMaps and Secrets still follow too.
apiVersion: umbra.dev/v1alpha1
kind: Interpreter
metadata:
  name: deployment-pod-groups
spec:
  target: { apiVersion: apps/v1, kind: Deployment }
  dependencies:
    rules:
      - apiVersion: scheduling.volcano.sh/v1beta1
        kind: PodGroup
        where: >-
          has(candidate.metadata.annotations) &&
          'example.com/workload' in candidate.metadata.annotations &&
          candidate.metadata.annotations['example.com/workload'] == object.metadata.name
