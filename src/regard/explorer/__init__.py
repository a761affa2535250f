"""From a trace to a page that explains it. static/ holds the page's JavaScript and CSS."""

from regard.explorer.meanings import meanings
from regard.explorer.page import MAX_TOKENS, Page
from regard.explorer.toys import lesson
from regard.explorer.walk import walk

__all__ = ["MAX_TOKENS", "Page", "lesson", "meanings", "walk"]
