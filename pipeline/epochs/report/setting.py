"""What a report needs to know of a model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...analysis.point_table import PointTable
from ...model import Analysis, Point, Quantity
from ..predictions import Predictions
from ..until.goal import Goal


class ReportSetting(NamedTuple):
    """A model's settings, for which see `EpochModel`, and the points that still lack runs."""

    stop: Sequence[str]
    mutation_forms: Sequence[str]
    problem_axes: Sequence[str]
    rare_loss_advice: str
    keeps_best: Callable[[Point], bool]
    predictions: Callable[[Point], Predictions]
    until: Goal | None
    asked: tuple[Analysis, Quantity] | None
    """The declaration of what ``until`` asks for."""
    unfinished: Sequence[Point]

    def lacks_runs(self, table: PointTable) -> list[bool]:
        """Return, for each point of a group, whether it rests on a grid point that lacks runs."""
        keys = {tuple(point[name] for name in table.sizes) for point in self.unfinished}
        columns = [table[name].tolist() for name in table.sizes]
        return [tuple(column[at] for column in columns) in keys for at in range(table.count)]
