"""Holds what servers logged against the offline data, the releases' samples and earlier traffic."""

from f3nb.auditing.result import Audit
from f3nb.auditing.running import audit

__all__ = ["Audit", "audit"]
