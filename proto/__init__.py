"""The schema of the IR, and its message classes."""
