"""Guard an agent's answers. Set OPENAI_API_KEY, and OPENAI_BASE_URL for a server of your own."""

import sys

from langchain.agents import create_agent

from selfrag_graph import GroundingMiddleware


def order_status(number: str) -> str:
    """Look up an order."""
    return f"Order {number} left the warehouse on Monday, and arrives on Thursday."


agent = create_agent(f"openai:{sys.argv[1]}", [order_status], middleware=[GroundingMiddleware()])

reply = agent.invoke({"messages": [("user", "When does order 1042 arrive?")]})["messages"][-1]
print(reply.text, reply.response_metadata["selfrag"]["status"])
