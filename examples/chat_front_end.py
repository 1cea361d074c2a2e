"""OpenAI's protocol in an app of your own, where each key sees only its tenant's documents.

SHOP_KEY=sesame uvicorn examples.chat_front_end:app
"""

import os
from pathlib import Path
from secrets import compare_digest

from fastapi import FastAPI, HTTPException, Request

from selfrag_graph import Corpus, Policy, build_graph
from selfrag_graph.web.completions import openai_app

KEYS = {"shop": os.environ["SHOP_KEY"]}

corpus = Corpus()
corpus.add(Path(__file__).parent / "handbook", metadata={"tenant": "shop"})
graph = build_graph(corpus.as_retriever(), policy=Policy(require_filter=True))


def context(request: Request) -> dict:
    sent = request.headers.get("Authorization", "").encode()
    for tenant, key in KEYS.items():
        if compare_digest(sent, f"Bearer {key}".encode()):
            return {"filter": {"tenant": tenant}}
    raise HTTPException(401, "unknown key")


app = FastAPI()
app.mount("/v1", openai_app(graph, context))
