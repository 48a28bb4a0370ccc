replicas: 3
orders:
  partitions: 8
