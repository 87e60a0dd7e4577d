"""The keyword arguments of the methods `af` and `lbp`."""

import dataclasses
from collections.abc import Sequence

from jaxtex.af.operators import CodeMap, Operator, bank
from jaxtex.af.search import STAGES
from jaxtex.core import plugins
from jaxtex.errors import InputError
from jaxtex.ops.windows import check_window


@dataclasses.dataclass(frozen=True)
class LBPSettings:
    """Settings of `lbp`. The fit draws nothing at random, so `seed` changes nothing.

    Attributes:
      window: the side of the window whose histogram is compared, an odd number.
      operators: one for plain LBP, or several circles for multi-resolution LBP.
    """

    window: int = 31
    operators: Sequence[Operator] = (Operator(),)
    seed: int = 0

    def __post_init__(self) -> None:
        check_window(self.window)
        _check_operators("operators", self.operators)


@dataclasses.dataclass(frozen=True)
class AFSettings:
    """Settings of `af`.

    Attributes:
      window: the side of the window whose histogram is compared, an odd number.
      operators: the operators to use. By default the greedy search chooses them.
      candidates: what the search chooses from; by default, the paper's 363.
      code_map: a `CodeMap`, or the name of an installed one. It takes the place of LBP in the
        default candidates that filter, and is also a candidate with no filter.
      stages: how many operators the search adds to plain LBP.
      seed: seeds the search's mosaics and patches.
    """

    window: int = LBPSettings.window
    operators: Sequence[Operator] | None = None
    candidates: Sequence[Operator] | None = None
    stages: int = STAGES
    seed: int = 0
    code_map: CodeMap | str | None = None

    def __post_init__(self) -> None:
        check_window(self.window)
        for name in ("operators", "candidates"):
            if getattr(self, name) is not None:
                _check_operators(name, getattr(self, name))
                if self.code_map is not None:
                    raise InputError(f"give `code_map` or `{name}`, not both")

    def search_candidates(self) -> Sequence[Operator] | None:
        """The operators that the search chooses from, or None for the paper's bank."""
        own = self.code_map
        if own is None:
            return self.candidates
        found = plugins.find("code_maps", own) if isinstance(own, str) else own
        if not isinstance(found, CodeMap):
            raise InputError(f"code_map takes a `jaxtex.CodeMap` or the name of one, not {found!r}")
        if isinstance(own, str):  # `load` looks for the entry point under the name that is saved.
            found = dataclasses.replace(found, name=own)
        return Operator(code_map=found), *bank(code_map=found)


def _check_operators(name: str, value: object) -> None:
    if not (isinstance(value, Sequence) and value and all(isinstance(v, Operator) for v in value)):
        raise InputError(f"`{name}` must be a list of one or more `jaxtex.Operator`s")
