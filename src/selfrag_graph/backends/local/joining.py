"""The local models read one text at a time, so a passage and its lead become one."""

from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request

__all__ = ["joined"]


def joined(request: Request) -> Passage:
    """The first passage, after its lead if it has one."""
    passage, lead = request.passages[0], request.lead
    if lead is None:
        return passage
    title = f"{lead.passages[0].heading}; {passage.heading}"
    return Passage(id=passage.id, title=title, text=f"{lead.text}\n\n{passage.text}")
