"""What netc can tell about a net: a table of its layers, a drawing, and where two runs differ."""
