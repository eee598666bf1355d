"""Slurm logs of a site whose power is known. Times are seconds from 08:00."""

import random
from datetime import datetime, timedelta

HOUR, DAY = 3600, 86_400


def clock(seconds):
    return (datetime(2025, 3, 13, 8) + timedelta(seconds=seconds)).isoformat()


def length(seconds):
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:{seconds:02}"


def job(start, seconds, cpus=16, load=1.0, **fields):
    """The fields for `sacct` of a job that started when it was submitted."""
    times = {"Submit": clock(start), "Start": clock(start), "End": clock(start + seconds)}
    return (
        times
        | {"Elapsed": length(seconds), "NCPUS": cpus, "TotalCPU": length(seconds * cpus * load)}
        | fields
    )


def busy_weeks(seed=1):
    """(start, seconds) of jobs that keep 4 hosts busy for 20 days. On one host they last 4 days."""
    chance, runs = random.Random(seed), [(day * DAY, 4 * DAY) for day in range(0, 20, 4)]
    for _ in range(3):
        now = 0
        while now < 20 * DAY:
            runs.append((now, 600 * chance.randint(3, 24)))
            now += runs[-1][1] + 600 * chance.randint(0, 6)
    return sorted(runs)


def exported(runs, begin, end):
    """What `sacct -S begin -E end` lists."""
    return [(start, seconds) for start, seconds in runs if start < end and start + seconds > begin]


def meter_of(runs, days=21):
    """Of the default site of `site_json`, every ten minutes."""
    times = range(0, days * DAY, 600)
    busy = dict.fromkeys(times, 0)
    for start, seconds in runs:
        for time in range(start + 600, min(start + seconds, times[-1]) + 1, 600):
            busy[time] += 1
    return "time,W\n" + "".join(f"{clock(time)},{400 + 200 * hosts}\n" for time, hosts in busy.items())
