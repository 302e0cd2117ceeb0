# One image for the scheduler, the workers and the job, so that their versions agree. From the project's root:
#   docker build --file deploy/compose/Dockerfile --tag daskresample:local .
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /source/
COPY daskresample /source/daskresample
RUN pip install --no-cache-dir /source && useradd --create-home --uid 1000 dask

COPY deploy/job.py /home/dask/job.py
USER 1000
WORKDIR /home/dask
ENV PYTHONUNBUFFERED=1
CMD ["python", "job.py"]
