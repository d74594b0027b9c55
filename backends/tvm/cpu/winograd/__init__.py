"""Winograd's convolution, Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A, and its gradient by the weights.

The output is cut into tiles. A tile's patch of input, d, and each filter, g, are transformed to a grid of
points, where the sum over the channels is one GEMM for each point. F(4×4, 3×3) has 36 points, and so takes 36
multiplications where the direct way takes 144.

    matrices         B, G and A along one axis, by Toom-Cook
    tiling           how a map is cut into tiles
    plan             which tiling is cheapest, and whether it beats the direct way
    input_transform  Bᵀ d B
    filters          G g Gᵀ
    worklist         the order of the points' GEMMs
    kernel           the fused kernel, in floats and in integers
    gradient         the gradient by the weights
"""
