"""Job events, and playing them. Times are seconds from T0."""

from shadowatt.models.inputs.records import Job
from shadowatt.models.inputs.tables import jobs_from_records
from support.workloads import ms, play


def event(at, state, id="1", submit=0, start=None, end=None, nodes=None, cpus=4, **more):
    times = {
        name: None if t is None else ms(t)
        for name, t in {"submit": submit, "start": start, "end": end}.items()
    }
    return ms(at), Job(id=id, state=state, nodes=nodes, cpus=cpus, **times, **more)


def life(id, submit, start, end, nodes, state="COMPLETED", **more):
    """The three events of a job, each of which reveals nothing early."""
    early = {key: value for key, value in more.items() if key != "cpu_load"}
    return [
        event(submit, "PENDING", id, submit, **early),
        event(start, "RUNNING", id, submit, start, None, nodes, **early),
        event(end, state, id, submit, start, end, nodes, **more),
    ]


def play_events(site, events, readings=None, more=None, **options):
    jobs = jobs_from_records(sorted(events, key=lambda each: each[0]))
    return play(site, None, readings, more={"jobs": jobs} | (more or {}), **options)
