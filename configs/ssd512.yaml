# SSD512 as published, with the prior sizes for VOC.
base: ssd300
model: {image_size: 512}
priors:
  sizes: [0.07, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.05]
  ratios: [[2], [2, 3], [2, 3], [2, 3], [2, 3], [2], [2]]
  steps: [8, 16, 32, 64, 128, 256, 512]
