"""What a compiled graph is made of: strided tensors, fused elementwise work, kernels and their loop IR."""
