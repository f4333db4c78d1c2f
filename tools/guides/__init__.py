"""Step-by-step guides for agents."""

TOOLS = ("get_guide",)
