"""TVM loads its libraries through ctypes and many of its modules by name, so all of them are copied."""

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, copy_metadata

binaries = collect_dynamic_libs("tvm")
datas = copy_metadata("apache-tvm") + collect_data_files(
    "tvm", include_py_files=True, includes=["**/*.py"], excludes=["3rdparty"]
)
module_collection_mode = "py"
