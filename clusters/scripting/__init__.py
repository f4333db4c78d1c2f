"""Runs callers' JavaScript over records. V8 can abort its process, so only scan processes may."""

from clusters.scripting.scripts import Evaluation, Scripts

__all__ = ["Evaluation", "Scripts"]
