# A cert-manager Certificate brings its Issuer, and reports the Secret that is issued for it, without its values.
apiVersion: umbra.dev/v1alpha1
kind: Interpreter
metadata:
  name: certificate
spec:
  target: { apiVersion: cert-manager.io/v1, kind: Certificate }
  healthy: >-
    object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True' &&
      (!has(c.observedGeneration) || c.observedGeneration == object.metadata.generation))
  dependencies:
    rules:
      - apiVersion: cert-manager.io/v1
        kind: Issuer
        names: >-
          !has(object.spec.issuerRef.kind) || object.spec.issuerRef.kind == 'Issuer' ? [object.spec.issuerRef.name] : []
  bound:
    rules:
      - apiVersion: v1
        kind: Secret
        names: '[object.spec.secretName]'
