# Whoever reaches a scheduler or a worker can run code on it, so only these clusters' pods and the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daskresample
spec:
  podSelector: &members
    matchExpressions:
      - {key: dask.org/cluster-name, operator: In, values: [daskresample, daskresample-job]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *members
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
