"""From a graph to a list of kernels, and from that to addresses in memory."""
