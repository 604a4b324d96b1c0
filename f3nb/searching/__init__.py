"""Feature search: candidates from the sources' contents, judged by what they add to a model and to the plan."""

from f3nb.searching.arguments import price_beside
from f3nb.searching.result import Search
from f3nb.searching.running import search

__all__ = ["Search", "price_beside", "search"]
