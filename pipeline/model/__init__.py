"""All that planning, storage, resume and execution know of a model."""

from ..axes import Point as Point
from .analysed import Analyses as Analyses
from .analysis import Analysis as Analysis
from .analysis import Prediction as Prediction
from .analysis import Quantity as Quantity
from .analysis import Statistic as Statistic
from .base import Constants as Constants
from .base import Description as Description
from .base import Model as Model
from .base import Observer as Observer
from .summary import Runs as Runs
from .summary import Summary as Summary
from .variables import Dimension as Dimension
from .variables import Variable as Variable
