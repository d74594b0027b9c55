"""A script as people wrote them for OpenCV 4. It prints what it finds, as JSON.

python old_script.py DEFINITION WEIGHTS PICTURE
"""

import json
import sys

import cv2
import numpy as np

definition, weights, path = sys.argv[1:]
cv2.setNumThreads(1)
picture = cv2.imread(path, cv2.IMREAD_UNCHANGED)
found = {}

if definition.endswith(".cfg"):
    net = cv2.dnn.readNetFromDarknet(definition, weights)
    scale, mean, swap = 1 / 255, (0, 0, 0), True
else:
    net = cv2.dnn.readNetFromCaffe(definition, weights)
    scale, mean, swap = 1 / 255, (10, 20, 30), False
net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
net.setPreferableTarget(cv2.dnn.DNN_TARGET_CPU)
names = [net.getLayerNames()[i - 1] for i in net.getUnconnectedOutLayers()]
found["outputs"] = [(name, net.getLayer(net.getLayerId(name)).type) for name in names]

for size in (320, 256), (416, 320):
    net.setInput(cv2.dnn.blobFromImage(picture, scale, size, mean, swapRB=swap, crop=False))
    outputs = net.forward(names)
    found[f"shapes at {size}"] = [output.shape for output in (*outputs, net.forward())]
    if definition.endswith(".cfg"):
        rows = np.vstack(outputs)
        scores = rows[:, 5:].max(axis=1)
        boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
        kept = cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0.3, 0.4)
        rows = [[i, rows[i, 5:].argmax(), scores[i], *boxes[i]] for i in kept]
    else:
        rows = [row for row in outputs[0][0, 0] if row[2] > 0.3]
    found[f"boxes at {size}"] = np.array(rows).tolist()

for model in cv2.dnn_DetectionModel(net), cv2.dnn.DetectionModel(weights, definition):
    model.setInputParams(size=(320, 320), scale=scale, mean=mean, swapRB=swap)
    for across, overlap in (False, 0), (False, 0.4), (True, 0.1):
        model.setNmsAcrossClasses(across)
        classes, scores, boxes = model.detect(picture, confThreshold=0.3, nmsThreshold=overlap)
        found[f"boxes of the model at {overlap}"] = np.column_stack([classes, scores, boxes]).tolist()
found["nothing"] = model.detect(np.zeros_like(picture), 1.5)

print(json.dumps(found))
