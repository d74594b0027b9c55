"""A script for OpenCV 4 that uses the rarer methods, in a folder with a net. It prints JSON."""

import json

import cv2
import numpy as np
from cv2.dnn import readNetFromCaffe

cv2.setNumThreads(1)
picture = np.random.default_rng(0).integers(0, 255, (30, 50, 3), np.uint8)
net, other = readNetFromCaffe("net.prototxt", "net.caffemodel"), cv2.dnn.readNet("net.onnx")
found = {
    "nets": [(isinstance(x, cv2.dnn.Net), isinstance(x, cv2.dnn_Net)) for x in (net, other, picture)],
    "empty": [x.empty() for x in (net, cv2.dnn.Net(), cv2.dnn_Net())],
    "models": [isinstance(cv2.dnn.ClassificationModel(x), cv2.dnn.Model) for x in (net, other)],
    "weights": net.getMemoryConsumption((1, 3, 8, 10))[0],
}
ids, inputs, outputs = net.getLayersShapes((2, 3, 12, 10))
found["shapes"] = [[np.ravel(shape).tolist() for shape in each] for each in (*inputs, *outputs)]
found["ids"] = ids.tolist()

net.setInput(cv2.dnn.blobFromImage(picture, 0.01, (10, 8)))
tops = net.forwardAndRetrieve(["maps", "halves"])
found["tops"] = [[top.shape for top in each] for each in tops]

segmenter = cv2.dnn.SegmentationModel(net)
segmenter.setInputParams(0.01, (12, 9), (128, 128, 128))
found["mask"] = segmenter.segment(picture).tolist()
pose = cv2.dnn_KeypointsModel("net.caffemodel", "net.prototxt")
pose.setInputParams(0.01, (12, 12))
points = [pose.estimate(picture, thresh) for thresh in (-99, 99)]
found["numbers"] = np.concatenate([tops[1][1].ravel(), np.ravel(points)]).tolist()

print(json.dumps(found))
