service:
  port: 80800

pool:
  min: 5
  max: 2
