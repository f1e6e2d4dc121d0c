"""Compiling a routine once, and loading its machine code in later processes.

Numba has a cache of its own, but importing Numba to read it takes longer than most fits gain. A routine here works only
on the memory that it is given, so its machine code needs nothing of Numba's, and LLVM alone loads it.
"""

import contextlib
import ctypes
import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcakit.kernels.compiled.processor import processor

#: What the pass under way reports to. It follows the pass into its threads.
PROGRESS: ContextVar[Callable[[str, float], None] | None] = ContextVar("progress", default=None)

_SYMBOL = "pcakit_routine"
_lock = threading.Lock()
#: For each routine: its address, and the engine that owns that memory.
_loaded: dict["Routine", tuple[int, Any]] = {}


def _new_lock() -> None:
    """A child that was forked while another thread compiled would otherwise wait for ever."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


class Routine(NamedTuple):
    """What `build(*variant)` gives in a module of this folder: a function of pointers and integers."""

    module: str
    variant: tuple[str | int, ...]

    def __call__(self, *arguments: np.ndarray | int | None) -> None:
        """Arrays are passed as their addresses, with no check of any bound. Other threads run meanwhile."""
        words = [
            item.__array_interface__["data"][0] if isinstance(item, np.ndarray) else item or 0 for item in arguments
        ]
        _prototype(len(words))(self.load())(*words)

    def load(self) -> int:
        """Its address."""
        with _lock:
            if self not in _loaded:
                _loaded[self] = _linked(self._cached() or self._compiled(PROGRESS.get() or (lambda *_: None)))
            return _loaded[self][0]

    @property
    def _path(self) -> Path:
        digest = hashlib.sha256(repr((self, processor(), sys.platform, _sources())).encode())
        return _folder() / f"{self.module}-{digest.hexdigest()[:24]}.o"

    def _cached(self) -> bytes | None:
        """The file starts with a hash of the rest, since damaged machine code would crash the process."""
        try:
            content = self._path.read_bytes()
        except OSError:
            return None
        return content[32:] if hashlib.sha256(content[32:]).digest() == content[:32] else None

    def _compiled(self, progress: Callable[[str, float], None]) -> bytes:
        import llvmlite.binding as llvm

        progress("compiling", 0.0)
        function = import_module(f"{__package__}.{self.module}").build(*self.variant)
        module = llvm.parse_assembly(function.inspect_llvm())
        module.get_function(function.native_name).name = _SYMBOL
        code = _machine().emit_object(module)
        # Renaming is atomic, so processes may do this at once. With nowhere to write, each compiles for itself.
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft = self._path.with_suffix(f".{os.urandom(8).hex()}")
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(self._path)
        progress("compiling", 1.0)
        return code


def _folder() -> Path:
    """Among the user's caches, so that the installed package is never written to."""
    named = (os.environ.get(name) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"))
    return Path(next(filter(None, named), None) or os.path.expanduser("~/.cache"), "pcakit")  # noqa: PTH111 - never raises


@cache
def _sources() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


@cache
def _prototype(count: int) -> Any:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * count)


def _machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(processor().name, processor().features, opt=3, jit=True)


def _linked(code: bytes) -> tuple[int, Any]:
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(_SYMBOL), engine
