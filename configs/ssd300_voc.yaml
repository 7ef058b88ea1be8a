# The paper's full schedule, for VOC 2007 and 2012 together.
base: ssd300
train: {total_steps: 120000}
