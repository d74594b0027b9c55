"""From kernels to object files, through TVM's LLVM code generator, and the cache of those."""
