"""Running a job of any kind."""

from importlib import import_module

from outfold.jobs import Job
from outfold.runs.folder import RunFolder
from outfold.runs.session import Session


def run_job(job: Job, report: bool = True) -> RunFolder:
    with Session(job, report) as session:
        # Only now, so that local workers start up while this process imports pandas.
        import_module(f"outfold.flows.{job.kind}").run(job, session)
    return session.folder
