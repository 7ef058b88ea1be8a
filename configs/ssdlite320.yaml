# The classic mobile SSD (Sandler et al., 2018). For small objects, set priors.fit to true.
model: {backbone: mobilenet_v2, style: ssdlite, image_size: 320}
priors:
  scale_range: [0.2, 0.95]
  ratios: [[2, 3], [2, 3], [2, 3], [2, 3], [2, 3], [2, 3]]
loss: {matching: overlap, kind: multibox, box_weight: 1}
train:
  init: imagenet
  backbone_rate: 0.25
  frozen_blocks: 19  # through stride 8
detect: {iou: 0.45}
