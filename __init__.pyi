# The public names. `__init__.py` reads this list, and so do type checkers.

from . import plot as plot
from . import theory as theory
from .errors import DamageError as DamageError
from .errors import EpochalError as EpochalError
from .errors import InputError as InputError
from .pipeline.analysis.selections import analyse as analyse
from .pipeline.analysis.statistics.crossing import first_crossing as first_crossing
from .pipeline.analysis.statistics.intervals import poisson_time as poisson_time
from .pipeline.analysis.statistics.intervals import proportion as proportion
from .pipeline.analysis.statistics.means import RunningMean as RunningMean
from .pipeline.analysis.verify import verify as verify
from .pipeline.axes import Axis as Axis
from .pipeline.axes import Option as Option
from .pipeline.block_ga.critical_q.datasets import critical_q as critical_q
from .pipeline.block_ga.landscapes import register_landscape as register_landscape
from .pipeline.block_ga.loss_time.datasets import loss_time as loss_time
from .pipeline.block_ga.model import RoyalRoadModel as RoyalRoadModel
from .pipeline.block_ga.predict.datasets import infinite_population as infinite_population
from .pipeline.block_ga.predict.datasets import predict as predict
from .pipeline.block_ga.simulate import simulate as simulate
from .pipeline.epochs.compare import compare as compare
from .pipeline.epochs.model import EpochModel as EpochModel
from .pipeline.epochs.predictions import PredictedValues as PredictedValues
from .pipeline.epochs.predictions import Predictions as Predictions
from .pipeline.export import export as export
from .pipeline.model import Analysis as Analysis
from .pipeline.model import Description as Description
from .pipeline.model import Dimension as Dimension
from .pipeline.model import Model as Model
from .pipeline.model import Quantity as Quantity
from .pipeline.model import Statistic as Statistic
from .pipeline.model import Summary as Summary
from .pipeline.model import Variable as Variable
from .pipeline.registry import register_model as register_model
from .pipeline.report.chart import Chart as Chart
from .pipeline.report.methods import methods as methods
from .pipeline.report.page import Page as Page
from .pipeline.report.page import Section as Section
from .pipeline.simulation.replay import replay as replay
from .pipeline.stepping.counts import CountModel as CountModel
from .pipeline.stepping.model import StepModel as StepModel
from .pipeline.store.view import open as open
from .pipeline.variable_length.dynamics import (
    variable_length_dynamics as variable_length_dynamics,
)
from .sim.batch import Batch as Batch
from .sim.batch import Cost as Cost
from .sim.epochs.batch import EpochBatch as EpochBatch
from .workflows.bundled import run as run
from .workflows.regenerate.refresh import regenerate as regenerate

__version__: str
