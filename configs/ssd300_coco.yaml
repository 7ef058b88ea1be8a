# SSD300 with the smaller priors published for COCO.
base: ssd300
priors:
  sizes: [0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05]
