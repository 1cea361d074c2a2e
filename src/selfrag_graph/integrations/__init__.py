"""A graph as a tool, as an MCP server, and step by step in a notebook."""
