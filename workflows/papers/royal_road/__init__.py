"""Reproduce "Statistical Dynamics of the Royal Road Genetic Algorithm"."""

from ....pipeline.report.page import BESIDE_THE_PAGE, Page, Section, Text, Verdict
from ..page import Reproduction, findings, section
from ..stores import Stores
from . import fluctuations, histograms, innovations, losses, regimes, simplex, small_q, trajectories
from .runs import PEAK, SHORTEST_SETTLED
from .verdicts import FAILS, HOLDS, UNDECIDED

_CONTENTS: dict[str, list[Reproduction]] = {
    "Kinds of behaviour": [regimes.figure_1],
    "An infinite population": [trajectories.figure_2, trajectories.figure_3, simplex.figure_4],
    "Why epochs arise": [simplex.figure_5, simplex.figure_6],
    "Levels": [regimes.figure_7],
    "Crossover": [innovations.figure_8],
    "Innovations": [innovations.figure_9],
    "Fluctuations": [fluctuations.figure_10, fluctuations.figure_11, fluctuations.figure_12],
    "Destabilization": [losses.table_1, losses.table_2, losses.section_6_9],
    "Epoch durations": [histograms.figure_13, histograms.figure_14],
    "Small q": [small_q.table_3],
}
_METHOD = (
    "Where the paper shows one random run, so does this page: the first of the sweep, whatever it "
    "does. Verdicts rest on all the runs, 100 to 500 for each setting. Each lists its checks as "
    f"{HOLDS}, {FAILS} or {UNDECIDED} (too close to call), with limits that are our reading of the "
    "paper's words. A check of levels or fluctuations must hold in every epoch in which the runs "
    f"were steady for {SHORTEST_SETTLED:,} generations in all. An epoch has a peak if the "
    f"histogram of mean fitness over all runs is at least {PEAK} times as high around its level as "
    "halfway to the next level on either side. Numbers in brackets are the paper's equations."
)


def build(stores: Stores) -> Page:
    """Return the paper's page, from the finished stores of its sweeps."""
    losses.measure(stores)
    sections = [section(title, parts, stores) for title, parts in _CONTENTS.items()]
    elements = (each for part in sections for each in part.elements)
    agreements = {each.item: each.agreement for each in elements if isinstance(each, Verdict)}
    return Page(
        "Statistical Dynamics of the Royal Road Genetic Algorithm",
        summary="The 14 figures and 3 tables of van Nimwegen, Crutchfield and Mitchell (1998), "
        "made again: what the paper claims, what we get, and whether the two agree.",
        findings=findings(agreements),
        sections=[Section("How to read this", [Text(_METHOD)]), *sections],
        preamble=BESIDE_THE_PAGE,
    )
