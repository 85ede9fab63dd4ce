"""This module turns LLVM instructions into a function for Python, and caches it on disk."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding, ir
from platformdirs import user_cache_path

from simstudy.caching.files import save
from simstudy.kernels.llvm import INTEGER

ENTRY = "evaluate"
SCIPY_PREFIX = "scipy_"  # of the names under which code calls SciPy's special functions
CHECKSUM_BYTES = 16


def new_function(arguments: int) -> ir.Function:
    """Return an empty function in a module of its own. Each argument is a count or an address."""
    return ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [INTEGER] * arguments), ENTRY)


def load(function: ir.Function) -> Callable[..., None]:
    """Return the function as machine code for this processor. Calling it releases the GIL."""
    for declared in function.module.functions:
        if declared.name.startswith(SCIPY_PREFIX):
            binding.add_symbol(declared.name, _scipy_address(declared.name))
    code = _object_code(str(function.module))
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(function.args))
    loaded: Any = prototype(engine.get_function_address(ENTRY))
    loaded.engine = engine  # which owns the memory that the code is in
    return loaded


def cache_folder() -> Path:
    return user_cache_path("simstudy") / "formulas"


def _object_code(instructions: str) -> bytes:
    """Return the machine code of some instructions, from the cache if it is there.

    A file is named for all that decides its content, so it is never stale. One that is damaged
    fails its checksum and is replaced, and a folder that cannot be written is done without.
    """
    name = blake2b(
        repr((instructions, _processor(), llvmlite.__version__)).encode(), digest_size=20
    )
    path = cache_folder() / name.hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:CHECKSUM_BYTES] == _checksum(code := stored[CHECKSUM_BYTES:]):
            return code
    machine, module = _target_machine(), binding.parse_assembly(instructions)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    code = machine.emit_object(module)
    save(path, _checksum(code) + code)
    return code


def _checksum(code: bytes) -> bytes:
    return blake2b(code, digest_size=CHECKSUM_BYTES).digest()


@cache
def _processor() -> tuple[str, str, str]:
    """Return the system, the name and the instruction sets of this machine."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def _target_machine() -> binding.TargetMachine:
    triple, name, features = _processor()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=2, jit=True)


def _scipy_address(symbol: str) -> int:
    """Return the address of the real-valued version of a function in `cython_special`."""
    from numba.extending import get_cython_function_address
    from scipy.special import cython_special

    name = symbol.removeprefix(SCIPY_PREFIX)
    exported = next(
        key
        for key, capsule in cython_special.__pyx_capi__.items()
        if key.removeprefix("__pyx_fuse_").lstrip("0123456789") == name
        and '"double (double' in repr(capsule)
    )
    return get_cython_function_address(cython_special.__name__, exported)
