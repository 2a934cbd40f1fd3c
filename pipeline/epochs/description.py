"""How epochs are defined and measured, in words for a methods paragraph."""

from collections.abc import Sequence

from ..spelling import in_words
from .until.goal import Goal

PAPER = "van Nimwegen, Crutchfield and Mitchell (1998)"
PAPER_TITLE = "Statistical Dynamics of the Royal Road Genetic Algorithm"
REFERENCES = (
    "Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits "
    "illustrated in the case of the binomial. Biometrika 26, 404–413.",
    "Garwood, F. (1936). Fiducial limits for the Poisson distribution. Biometrika 28, 437–442.",
    "Kaplan, E. L. and Meier, P. (1958). Nonparametric estimation from incomplete observations. "
    "Journal of the American Statistical Association 53, 457–481.",
    f"van Nimwegen, E., Crutchfield, J. P. and Mitchell, M. (1998). {PAPER_TITLE}.",
)
QUANTITIES = {
    "critical_q": "the error threshold",
    "mean_time": "the time to loss",
    "mean_duration": "the mean duration",
    "level": "the level",
    "expected_evaluations": "the expected number of evaluations",
    "success_rate": "the success rate",
}
"""The words for each quantity that `[until]` can ask for."""
_STOPS = {
    "optimum": "it entered the last epoch",
    "loss": "an epoch was lost",
    "innovation": "a higher epoch began",
}


def stopping(rules: Sequence[str]) -> str:
    """Return the sentence on stop rules with a space before it, or "" if there are none."""
    events = in_words([_STOPS[rule] for rule in rules], "or")
    return f" A run ended as soon as {events}." if rules else ""


def rounds(goal: Goal) -> str:
    """Return the words on how `[until]` chose the runs."""
    rates = ", at mutation rates chosen from the results so far,"
    return (
        f"runs were added in rounds{rates if goal.quantity == 'critical_q' else ''} until the "
        f"limits of {QUANTITIES[goal.quantity]} were within ±{100 * goal.precision:g}% or no more "
        "runs could be added."
    )


def analysis(quorum: str, horizon: float | None, has_refined: bool) -> str:
    """Return the definitions and the estimators.

    ``quorum`` says how large one is. ``horizon`` is None unless the mutation rate varies.
    """
    sentences = [
        f"Runs were divided into epochs, the periods of nearly constant fitness of {PAPER}. With "
        "the distinct values of fitness numbered upwards as classes, a run entered epoch n when a "
        f"quorum of individuals was in class n or above: {quorum}. It lost the epoch when no such "
        "individual was left. Mean durations of first visits to an epoch are areas under the "
        "Kaplan-Meier curve (Kaplan and Meier 1958), which allows for visits that outlast their "
        "run. Levels of mean fitness and times to loss rest on steady generations: those after "
        "the top class had reached its usual size, in the highest epoch that the run had seen. "
        "The time to loss is the number of such generations per loss, with Poisson limits "
        "(Garwood 1936) adjusted for the scatter between runs."
    ]
    if horizon is not None:
        sentences.append(
            "The error threshold is the smallest mutation rate at which that time falls to "
            f"{horizon:,.12g} generations, from a likelihood fit to the losses at nearby rates."
        )
    sentences.append(
        "Expected evaluations are all evaluations until the optimum appeared or the run ended, "
        "per successful run. Success rates have exact limits (Clopper and Pearson 1934). Other "
        "means have Student's limits from the scatter between runs, widened for skew. All "
        "intervals are 95%, and for one quantity at a time."
    )
    if has_refined:
        sentences.append("Predictions called “refined” are those of epochal's own theory.")
    return " ".join(sentences)
