# SSD300 as published (Liu et al., 2016), with the prior sizes for VOC.
model: {backbone: vgg16, style: ssd, image_size: 300}
priors:
  sizes: [0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05]
  ratios: [[2], [2, 3], [2, 3], [2, 3], [2], [2]]
  steps: [8, 16, 32, 64, 100, 300]
loss: {matching: overlap, kind: multibox, box_weight: 1}
augment: {recipe: paper}
train:
  init: imagenet
  batch_size: 32
  optimizer: sgd
  learning_rate: 0.001
  weight_decay: 0.0005
  backbone_rate: 1
  frozen_blocks: 0
detect: {score_floor: 0.01, iou: 0.45, max_detections: 200}
