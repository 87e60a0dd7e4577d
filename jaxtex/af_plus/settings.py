"""The keyword arguments of the method `af-plus`."""

import dataclasses

from jaxtex.af_plus.decision import MAX_WINDOW
from jaxtex.errors import InputError
from jaxtex.ops.windows import check_window

USUAL_WINDOW = 5
WINDOWS = (1, USUAL_WINDOW, 15)
MANY_CLASSES = 32  # Every trial costs more with each class, so past this a fit tries less.
STRENGTHS = (0.0, 2.0, 8.0, 28.0, 96.0)


@dataclasses.dataclass(frozen=True)
class PlusSettings:
    """Nothing here needs setting: what is None is chosen by validation.

    Attributes:
      window: the side of the window over which costs are averaged, an odd number.
      smoothing: the Potts model's price for one pixel of boundary; 0 turns it off.
      learn: learn the tables. If false, they are class histograms, as in `af`.
      match_exposure: correct an image whose exposure clearly differs from the training images'.
      seed: seeds the mosaics and the choice of training pixels.
    """

    window: int | None = None
    smoothing: float | None = None
    learn: bool = True
    match_exposure: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.window is not None:
            check_window(self.window, MAX_WINDOW)
        if not 0 <= self.strengths[0] <= 1000:
            raise InputError(f"smoothing must be from 0 to 1000, not {self.smoothing}")

    def windows(self, classes: int) -> tuple[int, ...]:
        """The windows to choose from."""
        if self.window is not None:
            return (self.window,)
        return WINDOWS if classes <= MANY_CLASSES else (USUAL_WINDOW,)

    @property
    def strengths(self) -> tuple[float, ...]:
        """The strengths to choose from."""
        return STRENGTHS if self.smoothing is None else (self.smoothing,)
