widget:
  size: large
