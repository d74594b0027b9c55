"""tvm_ffi loads its library through ctypes, and finds it by its metadata."""

from PyInstaller.utils.hooks import collect_dynamic_libs, copy_metadata

binaries = collect_dynamic_libs("tvm_ffi")
datas = copy_metadata("apache-tvm-ffi")
