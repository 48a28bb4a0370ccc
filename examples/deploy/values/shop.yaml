orders:
  partitions: 2
