"""Labels' probabilities, when a server reports only the likeliest tokens."""

from collections.abc import Collection, Mapping

_FLOOR = 1e-9


def normalised(found: Mapping[str, float], reported: Collection[float]) -> dict[str, float]:
    """Scale to 1, after giving each label at zero the most that it could have had.

    A label that isn't reported is no likelier than the last that is, nor than what is left over.
    """
    unseen = [label for label, probability in found.items() if not probability]
    bound = max(min(*reported, (1 - sum(reported)) / max(len(unseen), 1)), _FLOOR)
    filled = {**found, **dict.fromkeys(unseen, bound)}
    total = sum(filled.values())
    return {label: probability / total for label, probability in filled.items()}
