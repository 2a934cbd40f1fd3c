"""Test each claim of Stephens, Poli, Wright and Rowe on simulations of their GA."""

from ....pipeline.report.page import BESIDE_THE_PAGE, Page, Section, Text, Verdict
from ....pipeline.variable_length.description import PAPER_TITLE
from ..page import findings, section
from ..stores import Stores
from . import claims
from .runs import STANDARD_ERRORS

_CONTENTS = {
    "Allele diffusion between length classes": claims.diffusion,
    "Recovery of a lost allele": claims.lost_allele,
    "The conserved sums": claims.conserved_sums,
    "The generalised Geiringer limit": claims.geiringer_limit,
    "Early loci mix faster": claims.early_loci,
    "Slower mixing in the longest class": claims.longest_class,
    "The exact equations, with selection": claims.with_selection,
    "The finite-population formula": claims.finite_populations,
}
_METHOD = (
    "The paper treats infinite populations and has no simulations. Here its GA is run "
    "individual by individual. A mean of runs matches a prediction if the two are within "
    f"{STANDARD_ERRORS} standard errors at every point compared; where the prediction is for an "
    "infinite population, one individual's share, 1/M, is allowed on top. Error bars are "
    "95% intervals. Each store in this folder comes from the bundled sweep of its name."
)


def build(stores: Stores) -> Page:
    """Return the paper's page, from the finished stores of its sweeps."""
    sections = [section(title, [claim], stores) for title, claim in _CONTENTS.items()]
    elements = ((part.title, each) for part in sections for each in part.elements)
    return Page(
        "Variable-length genetic algorithms",
        summary=f"Stephens, Poli, Wright and Rowe, {PAPER_TITLE}: each claim against simulation.",
        findings=findings({title: e.agreement for title, e in elements if isinstance(e, Verdict)}),
        sections=[*sections, Section("How claims are judged", [Text(_METHOD)])],
        preamble=BESIDE_THE_PAGE,
    )
