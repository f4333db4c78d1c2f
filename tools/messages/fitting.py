from clusters.call_budget import fit_messages

__all__ = ["fit_messages"]
