"""Makes an editable install of the user's checkout import from this side's worktree instead."""

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

CHECKOUT = os.path.realpath(os.environ["PERFTRAIL_CHECKOUT"])
WORKTREE = os.environ["PERFTRAIL_WORKTREE"]


def is_below(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(os.path.realpath(folder) + os.sep)


def redirected(path: str) -> str:
    """Environments stay where they are, and the temporary folder may lie within the checkout too."""
    real = os.path.realpath(path)
    within = os.path.relpath(real, CHECKOUT)
    others = [folder for folder in (sys.base_prefix, WORKTREE) if not is_below(CHECKOUT, folder)]
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(within.split(os.sep))
    if (
        not path
        or not is_below(real, CHECKOUT)
        or is_installed
        or any(is_below(real, other) for other in others)
    ):
        return path
    return os.path.normpath(os.path.join(WORKTREE, within))


class Redirector:
    """For installs that hook into imports, and do not extend the path."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        finders: list[Any] = [
            finder for finder in sys.meta_path if finder is not cls and hasattr(finder, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None or not spec.has_location or redirected(spec.origin) == spec.origin:
            return spec
        if not os.path.exists(redirected(spec.origin)):
            raise ModuleNotFoundError(f"this side has no {redirected(spec.origin)}", name=name)
        return importlib.util.spec_from_file_location(name, redirected(spec.origin))


sys.path[:] = [redirected(path) for path in sys.path if path != os.path.dirname(__file__)]
sys.meta_path.insert(0, Redirector)

# This file hides any other of its name.
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden and hidden.loader:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
