"""Linking: from configs to one shared plan, its instructions and its slots."""

from f3nb.plan.plan import Plan, link

__all__ = ["Plan", "link"]
