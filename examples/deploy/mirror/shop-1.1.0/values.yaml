replicas: 1
orders:
  partitions: 1
