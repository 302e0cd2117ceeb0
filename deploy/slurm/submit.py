"""Run a Python script with its daskresample calls on Slurm. Jobs that end early are replaced."""

import argparse
import asyncio
import math
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from dask_jobqueue import SLURMCluster
from distributed import Adaptive, Client

# Dask's status pages have no login, so they stay off the network.
STATUS_PAGES = "127.0.0.1:0"


class Replacing(Adaptive):
    """Scales by whole jobs, and asks Slurm which of them have ended.

    Dask alone misses a job that is cancelled while it waits in the queue, or that has several workers.
    """

    def __init__(self, cluster: SLURMCluster, cores: int, **settings: Any) -> None:
        # A worker's name is its job's, and then its number if the job has several.
        job_of = (lambda worker: worker.name.rpartition("-")[0]) if cores > 1 else None
        super().__init__(cluster, worker_key=job_of, **settings)
        self.cores = cores

    async def target(self) -> int:
        return self.cores * math.ceil(await super().target() / self.cores)

    async def recommendations(self, target: int) -> dict[str, Any]:
        submitted = {job.job_id: name for name, job in self.cluster.workers.items()}
        command = ["squeue", "--me", "--all", "--noheader", "--format=%A"]
        queue = await asyncio.to_thread(subprocess.check_output, command, text=True)
        for job_id in submitted.keys() - queue.split():
            what = f"Slurm job {job_id} has ended" if job_id else "Slurm refused a job"
            print(f"{what}; another takes its place while there is work.", file=sys.stderr)
            await self.cluster.scale_down([submitted[job_id]])
        return await super().recommendations(target)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1. Got {text}.")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--interface", required=True, help="network interface that joins this node to the others, such as ib0")
    add("--jobs", type=count, required=True, help="how many Slurm jobs to keep; with --adaptive, the most")
    add("--adaptive", action="store_true", help="hold jobs only while there is work for them")
    add("--cores", type=count, default=1, help="cores per job, each a worker (default: %(default)s)")
    add("--memory", default="4GB", help="memory per job (default: %(default)s)")
    add("--walltime", default="01:00:00", help="time limit per job (default: %(default)s)")
    add("--partition", help="Slurm partition")
    add("--account", help="Slurm account")
    add("--folder", type=Path, default="slurm-logs", help="for logs and the key; the nodes must see it")
    add("--poll", type=count, default=15, help="seconds between looks at the queue (default: %(default)s)")
    add("script", type=Path, help="the Python script")
    add("arguments", nargs=argparse.REMAINDER, help="the script's own arguments")
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"the script must be a file. Got {options.script}.")
    if not shutil.which("sbatch"):
        parser.error("sbatch must be on the PATH. Run this on a node that can submit to Slurm.")
    return options


def start_cluster(options: argparse.Namespace) -> SLURMCluster:
    """A scheduler in this process, which speaks only mutual TLS, with a key made for this run."""
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return SLURMCluster(
        job_name="daskresample",
        cores=options.cores,
        processes=options.cores,
        memory=options.memory,
        walltime=options.walltime,
        queue=options.partition,
        account=options.account,
        interface=options.interface,
        security=True,
        shared_temp_directory=str(folder),
        log_directory=str(folder),
        scheduler_options={"dashboard": False, "dashboard_address": STATUS_PAGES},
        worker_extra_args=["--no-dashboard", "--dashboard-address", STATUS_PAGES],
    )


def check_accepted(job_script: str) -> None:
    """Stop now if Slurm would refuse the job, as the run would wait for its workers for ever."""
    trial = subprocess.run(["sbatch", "--test-only"], input=job_script, capture_output=True, text=True)
    if trial.returncode:
        sys.exit(f"Slurm refuses the job. Check --partition, --account and the job's size.\n{trial.stderr.strip()}")


def main() -> None:
    options = parse()
    with start_cluster(options) as cluster, Client(cluster):
        check_accepted(cluster.job_script())
        least = 0 if options.adaptive else options.jobs
        cluster.scale(jobs=least)
        cluster.adapt(
            Replacing, cores=options.cores, minimum_jobs=least, maximum_jobs=options.jobs, interval=options.poll
        )
        sys.argv = [str(options.script), *options.arguments]
        sys.path[0] = str(options.script.resolve().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
