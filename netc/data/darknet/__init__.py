"""Darknet's data sets: a .data file, its lists of pictures, their labels, and batches drawn from them."""

from netc.data.darknet.classification import ClassificationLoader
from netc.data.darknet.detection import DetectionLoader
from netc.data.darknet.files import DataFile, Listing
from netc.data.darknet.labels import BoxLabels, ClassLabels
from netc.data.darknet.loader import Loader

__all__ = [
    "BoxLabels",
    "ClassLabels",
    "ClassificationLoader",
    "DataFile",
    "DetectionLoader",
    "Listing",
    "Loader",
]
