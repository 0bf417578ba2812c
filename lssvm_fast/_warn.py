"""Warnings that point at the caller's own line, however deep in the package they arise."""

import inspect
import traceback
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())]
    outermost = max(depth for depth, module in enumerate(modules) if module.startswith("lssvm_fast."))
    warnings.warn(message, category, stacklevel=outermost + 2)  # this frame is depth 0, and level 1
