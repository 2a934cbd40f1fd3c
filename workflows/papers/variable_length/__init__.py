"""Test each claim of Stephens, Poli, Wright and Rowe on simulations of their GA."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from ....pipeline.report.page import BESIDE_THE_PAGE, Page, Section, Text, Verdict
from ....pipeline.run import run
from ....pipeline.store.files import Location
from ...bundled import bundled_sweeps
from ..findings import findings
from . import claims, rates
from .evidence import ERRORS

PAPER = "variable-length"


def build(folder: Location, **run_options: Any) -> Page:
    """Run the paper's sweeps into ``folder``, or finish them there, and judge each claim."""
    stores = {}
    for name, sweep in bundled_sweeps().items():
        if name.startswith(PAPER):
            stores[name] = run(sweep, f"{folder}/{name}.zarr", report=False, **run_options)
            stores[name].name = f"{name}.zarr"  # for the code under each chart
    return page(stores)


def page(stores: Mapping[str, xr.DataTree]) -> Page:
    """Judge each claim on the stores of the paper's sweeps, which are given by name."""
    lost, three = stores[PAPER], stores[f"{PAPER}-geiringer"]
    sections = [
        claims.diffusion(three),
        claims.lost_allele(lost),
        claims.conserved_sums(three),
        claims.geiringer_limit(three),
        rates.early_loci(stores[f"{PAPER}-loci"], stores[f"{PAPER}-long"]),
        rates.longest_class(stores[f"{PAPER}-few-long"]),
        claims.with_selection(stores[f"{PAPER}-selection"]),
        claims.finite_populations(lost),
    ]
    agreements = {
        section.title: element.agreement
        for section in sections
        for element in section.elements
        if isinstance(element, Verdict)
    }
    method = Text(
        "The paper treats infinite populations and has no simulations. Here its GA is run "
        "individual by individual. A mean of runs matches a prediction if the two are within "
        f"{ERRORS} standard errors at every point compared; where the prediction is for an "
        "infinite population, one individual's share, 1/M, is allowed on top. Error bars are "
        "95% intervals. Each store in this folder comes from the bundled sweep of its name."
    )
    return Page(
        "Variable-length genetic algorithms",
        summary="Stephens, Poli, Wright and Rowe, Exact Results from a Coarse Grained Formulation "
        "of the Dynamics of Variable-length Genetic Algorithms: each claim against simulation.",
        findings=findings(agreements),
        sections=[*sections, Section("How claims are judged", [method])],
        preamble=BESIDE_THE_PAGE,
    )
