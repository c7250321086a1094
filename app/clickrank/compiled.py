"""How kernels are compiled and cached, and the machine instructions that numba lacks.

Kernels are serial and release the GIL; callers spread them over threads.
"""

import logging
import os
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

SHARED_SOURCES = (
    "compiled.py",
    "features/codes.py",
    "features/hashing.py",
    "features/items.py",
    "features/keys.py",
    "features/relations.py",
    "features/table.py",
    "features/texts.py",
    "features/words.py",
    "training/search/lanes.py",
    "values/vectors.py",
    "solvers/chunks.py",
    "solvers/textbook/row_steps.py",
)
"""Files with kernels that other files call. numba's cache overlooks edits to those."""


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code between runs where that is possible."""
    return _compile(function)


def reordering_kernel(function: Function) -> Function:
    """A kernel that may reorder floating-point arithmetic, so that its loops vectorize."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array, and so counts no references: each count locks the bus."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A step of other kernels, which costs them no call. It cannot allocate an array."""
    compiler = numba.njit(error_model="numpy", forceinline=True, no_cfunc_wrapper=True, _nrt=False)
    return cast(Function, compiler(function))


def read_only(array: Array) -> Array:
    """A view that cannot be written. numba compiles anew for each mix of writable arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def _compile(function: Function, **options: Any) -> Function:
    folder, users_folder = _cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder  # Read when a function is decorated; other code keeps its own.
    try:
        compiler = numba.njit(cache=bool(folder), nogil=True, error_model="numpy", **options)
        return cast(Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = users_folder


@cache
def _cache_folder() -> str:
    """A writable folder that belongs to these sources and settings, or "" if there is none."""
    sources = (Path(__file__).parent / name for name in SHARED_SOURCES)
    stamp = zlib.crc32(b"".join(source.read_bytes() for source in sources if source.exists()))
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    try:
        root = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(root, "clickrank", f"{stamp:08x}{checked}")
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return ""
    return str(folder)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs, once, that a kernel was not in the cache: the wait would otherwise be a mystery."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        is_ours = str(started.data["dispatcher"].py_func.__module__).startswith("clickrank")
        if is_ours and not self.has_spoken:
            self.has_spoken = True
            later = (
                "later runs start at once" if _cache_folder() else "set NUMBA_CACHE_DIR to keep it"
            )
            logging.getLogger(__name__).info("Compiling for this machine; %s.", later)

    def on_end(self, _ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the processor's cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _address(context, builder, array, *arguments)
        whole = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        builder.call(function, [address, whole(0), whole(3), whole(1)])  # Read, keep, data.
        return context.get_dummy_value()

    return types.void(array, types.intp), emit


def _loader(bits: int) -> Any:
    @intrinsic
    def load(_typing: Any, data: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = _address(context, builder, data, *arguments)
            word = builder.load(builder.bitcast(pointer, ir.IntType(bits).as_pointer()), align=1)
            return builder.zext(word, ir.IntType(64))

        return types.uint64(data, types.intp), emit

    return load


load32, load64 = _loader(32), _loader(64)
"""The little-endian word that starts at `data[index]`, for an array of bytes."""
