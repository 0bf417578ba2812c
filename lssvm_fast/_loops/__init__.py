"""Compiled loops. Python code reaches them through `lssvm_fast._core` alone."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
