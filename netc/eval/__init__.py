"""Scoring a trained net on a data set: mAP, recall, top-k accuracy, and files for the evaluation kits."""
