"""netc beside its peers. Run these from the repository's root, as `python -m benchmarks.inference`."""
