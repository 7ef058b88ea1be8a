# The edge model. Its settings are the defaults; docs/config.md lists them all.
model:
  backbone: mobilenet_v4
  image_size: 288
train:
  init: voc
