"""Products in 16 and 8 bits, with one step for each row and one for each column.

Maps stay float32. A kernel rounds its rows as it gathers them, so nothing is calibrated and nothing clipped.

In 16 bits a row is scaled to a Euclidean length of 32767, and a column to about twice that. By Cauchy-Schwarz
no sum can then overflow int32. [3, 4] has a length of 5, and becomes [19660, 26214] with a step of 5 / 32767.
In 8 bits sums have room, and a row's largest term becomes 127.

    columns   the weights' side: rounded with vectors across the columns
    rows      the maps' side: rounded with vectors along each row
    gemm      direct convolution and the plain product
    gradient  the product of two matrices that both run across the depth
"""
