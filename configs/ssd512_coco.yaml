# SSD512 with the smaller priors published for COCO.
base: ssd512
priors:
  sizes: [0.04, 0.1, 0.26, 0.42, 0.58, 0.74, 0.9, 1.06]
