"""What a user may ask of `learn`."""

from dataclasses import dataclass

from clickrank.errors import OptionError
from clickrank.feedback.options import DEFAULT_WINDOW, JoinOptions


@dataclass(frozen=True)
class LearnOptions:
    window: float = DEFAULT_WINDOW
    assume_shown: int = 0
    ignore: tuple[str, ...] = ()
    refit: bool = False
    skip_until: str | None = None
    half_life: float = 7.0
    max_shift: float = 0.25
    keep: int = 14
    keep_days: float | None = None
    """None keeps the whole log."""

    def check(self) -> None:
        """Refuse what makes no sense now, and not in the first round that has rows."""
        from clickrank.training.options import Options  # Heavy, and not needed for --help.

        JoinOptions(window=self.window).span(now=0)
        Options(half_life=self.half_life, max_shift=self.max_shift).check()
        if self.keep_days is not None and not self.keep_days >= 0:
            raise OptionError(f"--keep-days is {self.keep_days}: give days, from 0 up.")
