"""Matrices stored as tiles, and the vector code that works on them."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
