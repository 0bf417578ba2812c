"""What every loop needs: threads, Ctrl-C, checked arrays, and the system's calls."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
