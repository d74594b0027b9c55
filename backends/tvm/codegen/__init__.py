"""From kernels to a shared library, through TVM's LLVM code generator, and the cache of libraries."""
