"""Caffe and Darknet networks: compile them to ONNX or TVM, run them and train them."""
