# A cluster that stays up. The operator gives each worker DASK_SCHEDULER_ADDRESS and DASK_WORKER_NAME.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: daskresample
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: daskresample:local
          args: [dask, scheduler, --no-dashboard]
          ports:
            - {name: tcp-comm, containerPort: 8786}
            - {name: http-dashboard, containerPort: 8787}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: "1", memory: 2Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: daskresample
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: daskresample:local
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 2GiB, --no-dashboard]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
