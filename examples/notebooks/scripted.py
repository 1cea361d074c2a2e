"""A question that takes three searches, and a scripted chat model that makes them without a key."""

from langchain_core.language_models import SimpleChatModel

QUESTION = "How long is the motor of order 1042 under warranty?"
PAGES = {
    "1042": "Order 1042 is a Heron cargo bike.",
    "Heron": "The Heron has a Volta motor.",
    "Volta": "Volta motors are under warranty for 3 years.",
}

# The model gives the first reply whose key is in its prompt, so the last step comes first.
REPLIES = {
    "<sentence": '1: yes 98 "is a Heron" "has a Volta motor" "warranty for 3 years"\nUSEFUL: 95',
    PAGES["Volta"]: (
        "Its motor is under warranty for 3 years [passage 1] [passage 2] [passage 3].\n"
        "RELEVANT: 1, 2, 3"
    ),
    PAGES["Heron"]: "NO_ANSWER\nFOUND: It has a Volta.\nSEARCH: Volta warranty\nRELEVANT: 1, 2",
    PAGES["1042"]: "NO_ANSWER\nFOUND: It is a Heron.\nSEARCH: Heron motor\nRELEVANT: 1",
}


def search(query, filter):
    return [{"id": name, "text": text} for name, text in PAGES.items() if name in query]


class ScriptedModel(SimpleChatModel):
    _llm_type = "scripted"

    def _call(self, messages, stop=None, run_manager=None, **options):
        return next(reply for key, reply in REPLIES.items() if key in messages[-1].text)
