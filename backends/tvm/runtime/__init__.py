"""Loading, saving and running compiled libraries. Nothing here needs TVM's compiler."""
