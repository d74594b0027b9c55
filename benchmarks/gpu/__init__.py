"""The CUDA kernels on hardware: a bundle that checks them against the CPU, and times them beside PyTorch."""
