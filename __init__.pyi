# The public names. `__init__.py` reads this list, and so do type checkers.

from .pipeline.analysis.selections import analyse as analyse
from .pipeline.analysis.verify import verify as verify
from .pipeline.axes import Axis as Axis
from .pipeline.block_ga.critical_q.datasets import critical_q as critical_q
from .pipeline.block_ga.landscapes import register_landscape as register_landscape
from .pipeline.block_ga.loss_time.datasets import loss_time as loss_time
from .pipeline.block_ga.predict.datasets import infinite_population as infinite_population
from .pipeline.block_ga.predict.datasets import predict as predict
from .pipeline.block_ga.simulate import simulate as simulate
from .pipeline.epochs import plot as plot
from .pipeline.epochs.compare import compare as compare
from .pipeline.epochs.model import EpochModel as EpochModel
from .pipeline.errors import DamageError as DamageError
from .pipeline.errors import EpochalError as EpochalError
from .pipeline.errors import InputError as InputError
from .pipeline.export import export as export
from .pipeline.model import Model as Model
from .pipeline.registry import register_model as register_model
from .pipeline.report.methods import methods as methods
from .pipeline.simulation.replay import replay as replay
from .pipeline.stepping.counts import CountModel as CountModel
from .pipeline.stepping.model import StepModel as StepModel
from .pipeline.store.view import open as open
from .pipeline.variable_length.dynamics import (
    variable_length_dynamics as variable_length_dynamics,
)
from .workflows.bundled import run as run

__version__: str
