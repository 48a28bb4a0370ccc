widget:
  size: 3

replicas: 1
image: example.com/widget-controller:1.0.0
