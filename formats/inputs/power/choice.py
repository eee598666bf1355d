"""Which channels are summed. The values and the topology settle it, and where they do not, the user does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....models.errors import InputError
from ...parsing.findings import Findings
from ...parsing.source_table import Floats, Mask
from .by_name import Uses, named_totals
from .evidence import Evidence
from .headers import Header
from .suspicions import CHECKS, Suspicion, is_mains_voltage, varies

_REMEDY = "choose with --power-columns, in which * stands for any text ('*' sums all)"
_SAME_METER = 0.03  # The share by which its mean power and its energy may differ.


@dataclass(frozen=True)
class Choice:
    source: str
    uses: Uses
    findings: Findings

    def summed(self, evidence: Evidence) -> list[Header]:
        if len(evidence.headers) > 1:
            evidence = self._total_if_named(evidence)
        warned = len(self.findings.warnings)
        for check in CHECKS:
            if len(evidence.headers) > 1 and (suspicion := check(evidence)):
                evidence = self._settled(evidence, suspicion)
        if len(evidence.headers) > 1 and len(self.findings.warnings) == warned and not evidence.is_one_a_host:
            self._warn_of_unlike(evidence)
            self._warn_of_twins(evidence)
        return evidence.headers

    def _warn(self, text: str) -> None:
        self.findings.warnings.append(f"{self.source}: {text}; to read it otherwise, {_REMEDY}")

    def _question(self, text: str) -> InputError:
        return InputError(f"{self.source}: {text}; {_REMEDY}")

    def _keep(self, evidence: Evidence, kept: Mask, use: str) -> Evidence:
        self.uses.update({header.name: f"left out: {use}" for header in evidence.only(~kept).headers})
        return evidence.only(kept)

    def _total_if_named(self, evidence: Evidence) -> Evidence:
        """The word in a label is believed only where the values bear it out."""
        totals = evidence.mask(named_totals(evidence.headers))
        if not totals.any() or totals.all():
            return evidence
        others = evidence.only(~totals)
        total_w = evidence.sum(totals).mean()
        sums_w = [others.sum(group).mean() for group in [~others.mask([]), *others.groups]]
        adds_up = any(0.9 * sum_w <= total_w <= 1.25 * sum_w for sum_w in sums_w)
        has_parts = totals.sum() < (~totals).sum()
        if adds_up and has_parts:
            return self._keep(evidence, totals, "part of a total")
        by_label = any(len(header.labels) > 1 and "0" not in header.labels for header in evidence.headers)
        is_less = total_w < 0.9 * max(sums_w[1:])
        if by_label and (is_less or totals.sum() > 1 or evidence.is_one_a_host):
            return evidence
        names, parts = evidence.names(totals), evidence.names(~totals)
        if totals.sum() > 1:
            raise self._question(f"{names} seem to be totals, which are never summed with their parts")
        if is_less and (evidence.all_fit or not evidence.fits(totals)):
            raise self._question(f"{names} is called a total, but is less than {parts}")
        if by_label or (evidence.site and not evidence.fits(totals)):
            self._warn(f"{names} is read as the total, though it is not the sum of its parts ({parts})")
        return self._keep(evidence, totals, "beside a total")

    def _settled(self, evidence: Evidence, suspicion: Suspicion) -> Evidence:
        if evidence.all_fit and not any(map(evidence.fits, suspicion.readings)):
            self._warn(f"{suspicion.reason}; yet only the sum of all fits the topology ({evidence.site})")
            return evidence
        kept = suspicion.readings[0]
        if suspicion.use and not evidence.all_fit and evidence.fits(kept):
            self._warn(f"{suspicion.reason}; left out {evidence.names(~kept)}")
            return self._keep(evidence, kept, suspicion.use)
        raise self._question(suspicion.reason)

    def _warn_of_unlike(self, evidence: Evidence) -> None:
        """No value tells a further rack from a chiller, unless the hosts could not run without it."""
        all_needed = evidence.all_fit and not any(evidence.fits(~group) for group in evidence.groups)
        if len(evidence.families) > 1 and not all_needed:
            first = evidence.mask(evidence.families[0])
            self._warn(
                f"{evidence.names(~first)} and {evidence.names(first)} are summed though their names are "
                "unlike, which is right only if each is the power of other hosts"
            )

    def _warn_of_twins(self, evidence: Evidence) -> None:
        distinct = evidence.mask(np.unique(evidence.watts, axis=0, return_index=True)[1].tolist())
        twins = ~distinct & np.array([len(np.unique(watts)) > 3 for watts in evidence.watts])
        if twins.any() and (evidence.fits(~twins) or not evidence.all_fit):
            self._warn(
                f"the values of {evidence.names(twins)} are those of another column throughout, so one meter "
                "may be summed twice"
            )

    def review_left_out(self, summed: Evidence, others: Sequence[tuple[Header, Floats]]) -> None:
        """A column that was left out for its name may have values like those of the parts."""
        levels_w, sum_w, site = summed.watts.mean(axis=1), summed.watts.sum(axis=0), summed.site
        least_w = min(levels_w.min() / 2, (site and 0.8 * site.hosts_w.min()) or np.inf)
        for header, values in others:
            if not least_w <= values.mean() <= levels_w.max() * 4 or is_mains_voltage(values):
                continue
            text = f"{header.name!r} is not named as power, but its values are like the watts beside it"
            counts = not (values % 1).any() and (summed.watts % 1).any()
            fits_with = site is not None and site.holds(sum_w + values)
            may_be_part = varies(values) and not counts and (fits_with or not summed.all_fit)
            if header.quantity == "other" and (may_be_part or (fits_with and not summed.all_fit)):
                raise self._question(text)
            self._warn(f"{text}, and it is left out")

    def review_energy(self, power: Evidence, energies: Sequence[Evidence]) -> None:
        """`energies` are the same columns, taken in each way. One of those should agree with the power."""
        if not all(each.watts.size for each in (power, *energies)):
            return
        power_w = _means_w(power)
        energy_w = np.concatenate([_means_w(each) for each in energies])
        if not np.isclose(energy_w[:, None], power_w, rtol=_SAME_METER).any():
            names, energy = power.names(~power.mask([])), energies[0].names(~energies[0].mask([]))
            self._warn(f"{names} is read, but does not agree with the energy beside it in {energy}")


def _means_w(evidence: Evidence) -> Floats:
    """Of the sum, and of the first few channels."""
    means_w = evidence.watts.mean(axis=1)
    return np.append(means_w.sum(), means_w[:20])
