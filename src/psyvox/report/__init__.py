"""Figures, pages and the files of a result. The only layer that uses matplotlib or Jinja."""
