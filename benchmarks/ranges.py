"""How often a scenario's range holds the truth, over sites whose curves are known."""

import argparse
import logging
import tempfile

import numpy as np

from shadowatt.config import Settings
from shadowatt.formats import Inputs
from shadowatt.formats.run import Run
from shadowatt.models import Scenario, ScenarioSpec, Site
from shadowatt.models.inputs.tables import CONTROLS, REJECTED
from shadowatt.pipelines.jobs.backfill import backfill_inputs
from shadowatt.pipelines.jobs.progress import unseen

from .known_sites import KnownSite

SPEED = 1.3
KINDS = ("Each node's meter", "The total, with recorded nodes", "The total, and a nameless pool")


def inputs_of(site: KnownSite, kind: str) -> Inputs:
    named = kind != KINDS[2]
    return Inputs(
        name="site",
        settings=Settings().with_options(policy="ProvisionedCoresInv", queueing="backfill"),
        site=Site(site.topology(named)),
        tasks=(site if named else site.nameless()).tasks,
        readings=site.node_meters() if kind == KINDS[0] else site.total_meter(),
        controls=CONTROLS.empty_table(),
        rejected=REJECTED.empty_table(),
        scenarios=[Scenario(ScenarioSpec(name="faster", scale={"cpu.coreSpeed": SPEED}))],
    )


def answers(kind: str, seeds: range, scratch: str, days: float = 1) -> np.ndarray:
    """By site, in percent of its energy: the truth on faster cores, the answer, and the ends of its range."""
    sites = {str(seed): KnownSite.drawn(seed, days=days) for seed in seeds}
    inputs = {name: inputs_of(site, kind) for name, site in sites.items()}
    runs = backfill_inputs(inputs, {name: f"{scratch}/{name}" for name in sites}, True, [], unseen)
    return np.array([[100 * site.saving(SPEED), *answer_of(runs[name])] for name, site in sites.items()])


def answer_of(run: Run) -> np.ndarray:
    faster = run.summary["scenarios"]["faster"]
    kwh = np.array([faster["difference"]["energy_kwh"], *faster["ranges"]["energy_kwh"]])
    return 100 * kwh / faster["reference"]["energy_kwh"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--days", type=float, default=1)
    options = parser.parse_args(arguments)
    logging.getLogger("shadowatt").setLevel(logging.ERROR)
    print(
        "| Input | Ranges that hold the truth | Median error, in points | Median width |\n|---|---|---|---|"
    )
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            seeds = range(options.first_seed, options.first_seed + options.sites)
            truth, answer, low, high = answers(kind, seeds, scratch, options.days).T
        held, error = np.mean((low <= truth) & (truth <= high)), np.median(np.abs(answer - truth))
        print(f"| {kind} | {held:.0%} | {error:.1f} | {np.median(high - low):.1f} |", flush=True)


if __name__ == "__main__":
    main()
