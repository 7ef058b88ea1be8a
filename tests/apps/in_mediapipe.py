"""Prints what MediaPipe's ObjectDetector finds, a JSON line a photo. check.py starts it, with no network."""

import json
import socket
import sys

if [name for _, name in socket.if_nameindex()] not in ([], ["lo"]):
    sys.exit("error: MediaPipe sends usage data, so run this only under `unshare -n`.")

import mediapipe
from mediapipe.tasks.python import BaseOptions, vision

model, threshold, rotation, *photos = sys.argv[1:]
options = vision.ObjectDetectorOptions(BaseOptions(model), score_threshold=float(threshold))
turn = vision.ImageProcessingOptions(rotation_degrees=int(rotation))
with vision.ObjectDetector.create_from_options(options) as detector:
    for photo in photos:
        found = []
        for detection in detector.detect(mediapipe.Image.create_from_file(photo), turn).detections:
            box = detection.bounding_box
            corners = [box.origin_x, box.origin_y, box.origin_x + box.width, box.origin_y + box.height]
            # Classes that share a box come as one detection with several categories.
            for category in detection.categories:
                found.append({"label": category.category_name, "score": category.score, "box": corners})
        print(json.dumps(found))
