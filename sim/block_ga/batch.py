"""What the simulators of the block GA have in common."""

from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from ..batch import Cost
from ..epochs.batch import EpochBatch
from .errors import SettingError
from .setting import Setting


class BlockBatch(EpochBatch):
    """Runs of one `Setting`, each with the stream of the seed and its replicate number.

    ``rule`` holds the ``quorum``, ``settled`` and ``stop`` of `EpochBatch`.
    """

    stream_name: ClassVar[str]
    """Enters the key of every random stream, so it must never change."""
    supports: ClassVar[tuple[str, ...]]
    """The `Setting.options` that it simulates. A sweep with any other is refused."""

    def __init__(self, setting: Setting, replicates: ArrayLike, *, seed: int, **rule: Any) -> None:
        from_above, fitness = setting.start_epoch is not None, setting.class_fitness
        cost = self.estimate(setting)
        if beyond := setting.options_beyond(self.supports):
            raise SettingError(f"{type(self).__name__} does not support the option {beyond[0]}.")
        super().__init__(
            replicates, cost, fitness=fitness, M=setting.M, from_above=from_above, **rule
        )
        self.setting = setting
        self._key = setting.key(self.stream_name, int(seed))

    @staticmethod
    @abstractmethod
    def estimate(setting: Setting) -> Cost:
        """Return the rough cost of one run."""
