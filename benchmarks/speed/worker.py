"""Does one job in a process of its own, with its own environment and memory."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.messages import Job, JobResult
from benchmarks.speed.workloads import Specialist

ROOT = Path(__file__).resolve().parents[2]
# Some machines set these for the sake of an old OpenBLAS. They would slow a current NumPy.
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def get_interpreter(specialist: Specialist) -> Path:
    """scripts/benchmark makes the virtual environment."""
    return ROOT / "build" / "peers" / specialist.environment / "bin" / "python"


def run_in_subprocess(job: Job) -> JobResult:
    specialist = job.workload.specialist if job.task == "specialist" else None
    interpreter = str(get_interpreter(specialist)) if specialist else sys.executable
    # R links the system's OpenBLAS, which may need the overrides.
    uses_r = job.task == "peer" and job.workload.peer in ("glmnet", "rpart")
    environment = {name: value for name, value in os.environ.items() if uses_r or name not in BLAS_OVERRIDES}
    with tempfile.TemporaryDirectory() as directory:
        message_path = Path(directory) / "message"
        message_path.write_bytes(pickle.dumps(job))
        command = [interpreter, "-m", "benchmarks.speed.worker", str(message_path)]
        subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr, check=True)
        job_result: JobResult = pickle.loads(message_path.read_bytes())
    return job_result


def execute_job(job: Job) -> JobResult:
    # Imported here, so that the driver never loads them.
    if job.task == "table":
        from benchmarks.speed.tables import write_table

        write_table(job.workload.table, job.path)
        return JobResult()
    if job.task == "peer":
        from benchmarks.speed.peers import time_peer

        return time_peer(job)
    if job.task == "specialist":
        from benchmarks.speed.specialists import time_specialist

        return time_specialist(job)
    from benchmarks.speed.references import compute_reference_scores

    return JobResult(scores=compute_reference_scores(job))


if __name__ == "__main__":
    message = Path(sys.argv[1])
    message.write_bytes(pickle.dumps(execute_job(pickle.loads(message.read_bytes()))))
