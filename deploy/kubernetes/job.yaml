# One job on a cluster of its own, which the operator removes when the job ends.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: daskresample-job
spec:
  job:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
        - name: job
          image: daskresample:local
          args: [python, job.py, --checkpoint, /checkpoint]
          volumeMounts:
            - {name: checkpoint, mountPath: /checkpoint}
      volumes:
        # Outlives a restart of the container. To outlive the pod too, use a persistent volume claim.
        - {name: checkpoint, emptyDir: {}}
  cluster:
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
            dask.org/cluster-name: daskresample-job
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
