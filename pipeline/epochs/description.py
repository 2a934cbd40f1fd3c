"""How epochs are defined and how runs end, in words for a methods paragraph."""

from collections.abc import Sequence

from ..spelling import in_words

PAPER = "van Nimwegen, Crutchfield and Mitchell (1998)"
PAPER_TITLE = "Statistical Dynamics of the Royal Road Genetic Algorithm"
REFERENCE = f"van Nimwegen, E., Crutchfield, J. P. and Mitchell, M. (1998). {PAPER_TITLE}."
_STOPS = {
    "optimum": "it entered the last epoch",
    "loss": "an epoch was lost",
    "innovation": "a higher epoch began",
}


def stopping(rules: Sequence[str]) -> str:
    """Return the sentence on stop rules with a space before it, or "" if there are none."""
    events = in_words([_STOPS[rule] for rule in rules], "or")
    return f" A run ended as soon as {events}." if rules else ""


def epochs(quorum: str) -> str:
    """Return the definition of epochs, in which ``quorum`` says how large one is."""
    return (
        f"Runs were divided into epochs, the periods of nearly constant fitness of {PAPER}. With "
        "the distinct values of fitness numbered upwards as classes, a run entered epoch n when a "
        f"quorum of individuals was in class n or above: {quorum}. It lost the epoch when no such "
        "individual was left. All intervals are 95%, and for one quantity at a time. Unless more "
        "is said, means have Student's limits from the scatter between runs, widened for skew."
    )
