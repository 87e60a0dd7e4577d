"""The keyword arguments of the methods `af` and `lbp`."""

import dataclasses
from collections.abc import Sequence

from jaxtex.af.operators import Operator
from jaxtex.errors import InputError
from jaxtex.ops.windows import check_window


@dataclasses.dataclass(frozen=True)
class LBPSettings:
    """Attributes:
    window: the side of the window whose histogram is compared, an odd number.
    operators: one for plain LBP, or several circles for multi-resolution LBP.
    seed: seeds whatever the fit draws at random.
    """

    window: int = 31
    operators: Sequence[Operator] | None = (Operator(),)
    seed: int = 0

    def __post_init__(self) -> None:
        check_window(self.window)
        if self.operators is not None or not isinstance(self, AFSettings):
            _check_operators("operators", self.operators)


@dataclasses.dataclass(frozen=True)
class AFSettings(LBPSettings):
    """Attributes:
    operators: the operators to use. By default the greedy search chooses them.
    candidates: what the search chooses from; by default, the paper's 363.
    stages: how many operators the search adds to plain LBP.
    """

    operators: Sequence[Operator] | None = None
    candidates: Sequence[Operator] | None = None
    stages: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.candidates is not None:
            _check_operators("candidates", self.candidates)


def _check_operators(name: str, value: object) -> None:
    if not (isinstance(value, Sequence) and value and all(isinstance(v, Operator) for v in value)):
        raise InputError(f"`{name}` must be a list of one or more `jaxtex.Operator`s")
