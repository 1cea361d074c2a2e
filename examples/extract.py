"""Fill in a model from the handbook. Set OPENAI_API_KEY, and name a model."""

import sys
from pathlib import Path

from pydantic import BaseModel, Field

from selfrag_graph import extract


class Terms(BaseModel):
    """A shop's terms of sale."""

    refund_days: int = Field(description="how many business days a refund takes")
    founder: str = Field(description="who founded the shop")


found = extract(Terms, Path(__file__).parent / "handbook", f"openai:{sys.argv[1]}")
for path, field in found.fields.items():
    print(path, field.value, field.reason or [citation.quote for citation in field.citations])
