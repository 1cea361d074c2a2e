"""Show in a terminal what the graph is doing, and each draft while it is still unchecked."""

from typing import Any

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.core.policy import fields_in
from selfrag_graph.core.result import Answer
from selfrag_graph.display.control_codes import printable


def answer_live(
    assembly: Assembly, graph: Runnable[Any, Any], question: str, config: Any = None
) -> Answer:
    """The draft goes to standard error and is wiped, so only the checked answer stays on screen."""
    console, input = Console(stderr=True), {"question": question}
    if not (console.is_terminal and isinstance(graph, Pregel)):
        return assembly.answer(graph, input, config)
    context = assembly.context | {"policy": {"stream_drafts": True} | fields_in(assembly.policy)}
    spinner, title, draft, result = Spinner("dots", "Answering"), "", "", None
    with Live(spinner, console=console, transient=True, redirect_stdout=False) as live:
        events: Any = graph.stream(
            input,
            config,
            context=context,
            stream_mode=["custom", "values"],
            output_keys=graph.output_channels,
        )
        for mode, event in events:
            match event if isinstance(event, dict) else {}:
                case _ if mode == "values":
                    result = event
                case {"type": "progress", "message": message}:
                    spinner.update(text=Text(printable(message)))
                case {"type": "draft", "text": text}:
                    draft += text
                case {"type": "withdrawn"}:
                    draft, title = "", "That draft was withdrawn."
            title = "Draft, not checked yet:" if draft else title
            live.update(Group(Text(title, "yellow"), Text(printable(draft), "dim"), spinner))
    return assembly.validated(result)
