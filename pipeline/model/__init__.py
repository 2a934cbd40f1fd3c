"""All that planning, storage, resume and execution know of a model."""

from ..axes import Point
from .analysed import Analyses
from .analysis import Analysis, Prediction, Quantity, Statistic
from .base import WHOLE, Constants, Description, Model, Observer, comparable
from .summary import Runs, Summary
from .variables import Dimension, Variable

__all__ = [
    "WHOLE", "Analyses", "Analysis", "Constants", "Description", "Dimension", "Model",
    "Observer", "Point", "Prediction", "Quantity", "Runs", "Statistic", "Summary", "Variable",
    "comparable",
]  # fmt: skip
