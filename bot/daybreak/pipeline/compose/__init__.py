"""Gathers what the analysis found into one report's Brief."""

from daybreak.pipeline.compose.brief import compose

__all__ = ["compose"]
