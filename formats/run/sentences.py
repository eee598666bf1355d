"""A scenario's answer in one sentence: what changed, and why."""

from collections.abc import Iterator

from .figures import Figures

_NOTICEABLE = 0.0005  # Of the reference's figure.


def sentence_of(entry: Figures, no_answer: str | None) -> str:
    if no_answer:
        return f"{no_answer[0].upper()}{no_answer[1:]}."
    clauses = [_energy(entry), *_by_the_grid(entry), *_for_users(entry)]
    return f"{'; '.join(clauses)}."


def duration(seconds: float) -> str:
    seconds = abs(seconds)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:,.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:,.1f} h"


def _energy(entry: Figures) -> str:
    difference, reference = entry["difference"], entry["reference"]
    jobs_kwh, padding_kwh = difference["job_energy_kwh"], entry["padding_kwh"] - reference["padding_kwh"]
    least_kwh, rest_kwh = _NOTICEABLE * reference["energy_kwh"], difference["energy_kwh"] - jobs_kwh
    causes = [f"hosts with jobs draw {_more(jobs_kwh)}"] * (abs(jobs_kwh) > least_kwh)
    if abs(rest_kwh) > least_kwh:
        who = "it" if padding_kwh > 0 else "the unchanged site"
        padding = f", counting {_kwh(padding_kwh)} that {who} idles until the other has finished"
        causes.append(f"hosts without jobs draw {_more(rest_kwh)}{padding * (abs(padding_kwh) > least_kwh)}")
    change = _change("Energy", "energy_kwh", entry) or "Energy stays the same"
    return f"{change}, as {' and '.join(causes)}" if causes else change


def _by_the_grid(entry: Figures) -> Iterator[str]:
    """Only what does not simply follow the energy."""
    difference, reference = entry["difference"], entry["reference"]
    energy = difference["energy_kwh"] / (reference["energy_kwh"] or 1)
    for noun, key in [
        ("facility energy", "facility_kwh"),
        ("carbon", "carbon_kg"),
        ("cost", "cost"),
        ("the peak", "peak_power_w"),
    ]:
        if difference[key] is not None and reference[key]:
            stands_out = abs(difference[key] / abs(reference[key]) - energy) > max(0.25 * abs(energy), 0.005)
            if stands_out and (text := _change(noun, key, entry)):
                yield text


def _for_users(entry: Figures) -> Iterator[str]:
    difference = entry["difference"]
    if abs(wait_s := difference["wait_mean_s"] or 0) >= 1:
        yield f"a job waits {duration(wait_s)} {'longer' if wait_s > 0 else 'less'} on average"
    if abs(finish_s := difference["finish_time_s"] or 0) >= 60:
        yield f"the work ends {duration(finish_s)} {'later' if finish_s > 0 else 'sooner'}"
    if entry["power_cycles"]:
        yield (
            f"hosts are woken {entry['power_cycles']:,} times"
            if entry["power_cycles"] > 1
            else "one host is woken"
        )
    if difference["tasks_terminated"] > 0:
        yield f"{difference['tasks_terminated']:,} of the tasks never run, so this is not the same work"


def _change(noun: str, key: str, entry: Figures) -> str | None:
    scale, bounds = 100 / abs(entry["reference"][key] or 1), entry["ranges"].get(key)
    percent = scale * entry["difference"][key]
    low, high = (scale * bound for bound in bounds) if bounds else (percent, percent)
    if max(abs(low), abs(high)) < 100 * _NOTICEABLE:
        return None
    within = f" ({low:+z.1f} to {high:+z.1f} %)" if high - low >= 0.05 else ""
    if low < 0 < high:
        return f"{noun} may rise or fall: {percent:+z.1f} %{within}"
    return f"{noun} {'rises' if percent > 0 else 'falls'} by {abs(percent):.1f} %{within}"


def _more(kwh: float) -> str:
    return f"{_kwh(kwh)} {'more' if kwh > 0 else 'less'}"


def _kwh(kwh: float) -> str:
    return f"{abs(kwh):,.0f} kWh" if abs(kwh) >= 100 else f"{abs(kwh):.3g} kWh"
