"""The judgements in force while an index is in use, and those that disagree with them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ._merging import Pair, Verdicts, disagreements


@dataclass(frozen=True)
class Dispute:
    """What a `source` says of a pair that is judged otherwise. None is a judgement that it withdrew."""

    pair: Pair
    similar: bool | None
    source: str


@dataclass
class Review:
    """A judgement in force changes only by `decide`. The source of a dispute still holds its own."""

    judgements: dict[Pair, bool] = field(default_factory=dict)
    disputes: dict[Pair, Dispute] = field(default_factory=dict)
    given_up: set[tuple[Pair, bool]] = field(default_factory=set)
    """Those that the user has decided against, which a save may therefore replace."""

    def merge(self, verdicts: Verdicts, source: str) -> dict[Pair, bool]:
        """Take up the verdicts on pairs that are not judged yet, and return them. Those that disagree are disputes."""
        for pair in disagreements(self.judgements, verdicts):
            self.disputes.setdefault(pair, Dispute(pair, verdicts[pair], source))
        new = {pair: one for pair, one in verdicts.items() if one is not None and pair not in self.judgements}
        self.judgements |= new
        return new

    def decide(self, verdicts: Verdicts) -> None:
        """Put the user's word in force."""
        for pair, similar in verdicts.items():
            dispute = self.disputes.pop(pair, None)
            seen: Iterable[bool | None] = (self.judgements.pop(pair, None), dispute.similar if dispute else None)
            self.given_up |= {(pair, other) for other in seen if other is not None and other != similar}
            if similar is not None:
                self.judgements[pair] = similar

    def on(self, name: str) -> dict[Pair, bool]:
        """The judgements in force on one study."""
        return {pair: similar for pair, similar in self.judgements.items() if name in pair}
