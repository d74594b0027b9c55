"""What surrounds a net that looks at pictures: boxes, the names of classes, and pictures and video."""
