"""The in-process linker loads its library by path."""

from PyInstaller.utils.hooks import collect_dynamic_libs

binaries = collect_dynamic_libs("tvm_ffi_orcjit")
