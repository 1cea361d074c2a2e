"""A question with `choices`: the critic checks each choice as a reply to it."""

from selfrag_graph.backends.local import checker, critic, english
from selfrag_graph.roles import Draft, Request


def write(request: Request) -> Draft:
    """Pick the choice that is best supported, or decline if none is."""
    if not english.can_read(request):
        return english.no_draft()
    backing = {
        choice: checker.examine(request.model_copy(update={"draft": choice})).probabilities["full"]
        for choice in request.choices
    }
    best = max(backing, key=backing.__getitem__)
    return Draft(
        text="" if request.may_decline and backing[best] < 0.5 else best, model=critic.MODEL
    )
